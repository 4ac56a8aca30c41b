"""What the page and the summary both show."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from pipeline.evaluation.audit import overlaps
from pipeline.reporting.export import Grid, ReportTable
from pipeline.reporting.findings import TaskFindings
from pipeline.reporting.zero_shot import ZeroShotFindings
from pipeline.storage.schemas import CLIP_KEY
from pipeline.storage.tables import SLOWEST_TRUSTED_RATE, account, kept, labelled, too_slow

TASK_TITLES = {
    "seen_compositions": "Seen compositions",
    "unseen_compositions": "Unseen compositions",
    "unseen_domains": "Unseen domains",
}
ACCOUNT_TITLES = {"captions": "Captions", "pairs": "Verb-adverb pairs", "clips": "Clips"}
READING_GUIDE = (
    "Scores are the percentage of test rows on which the labelled adverb beats its antonym, "
    "averaged over seeds; chance is 50. Round brackets hold {:.0%} intervals from resampling "
    "groups, such as source videos or people, and ± is the standard deviation over seeds. "
    "*Video-blind* guesses from label counts alone. Any figure marked *paper* is quoted from "
    "Doughty and Snoek (2022)."
)


@dataclass(frozen=True)
class Report:
    tasks: list[TaskFindings]
    zero_shot: list[ZeroShotFindings]
    exhibits: list[ReportTable]  # The paper's tables and figures, in its order.
    further: list[ReportTable]
    accounts: dict[str, pl.DataFrame]
    confidence: float

    def split_grid(self) -> Grid:
        roles = ["labelled", "action_only", "validation", "test"]
        rows = []
        for task in self.tasks:
            for regime in task.settings.regimes:
                split, counts = task.split.filter(regime=regime), task.rows_by_role(regime)
                reasons = list(account(split).items())[1:-1]
                rows.append(
                    [
                        f"{task.name} ({regime.replace('_', ' ')})",
                        *(f"{counts.get(role, 0):,}" for role in roles),
                        *(f"{share:.1f}" for share in overlaps(kept(split)).values()),
                        ", ".join(f"{reason} {count:,}" for reason, count in reasons),
                    ]
                )
        header = ["Split", "Labelled", "Action-only", "Validation", "Test", "Pair labelled"]
        return [*header, "Clip labelled", "Clip action-only", "Video in training", "Dropped"], rows

    def account_grids(self) -> Iterator[Grid]:
        for name, rows in self.accounts.items():
            datasets = rows.group_by("dataset", maintain_order=True)
            parts = {str(dataset): account(part) for (dataset,), part in datasets}
            lines = [
                [key, *(f"{p.get(key, 0):,}" for p in parts.values())] for key in account(rows)
            ]
            yield [ACCOUNT_TITLES[name], *parts], lines

    def coverage_grid(self) -> Grid:
        status = self.accounts["clips"].select(*CLIP_KEY, obtained=pl.col("dropped").is_null())
        rows = labelled(self.accounts["pairs"]).join(status, CLIP_KEY, maintain_order="left")
        text = pl.format("{} of {}", pl.sum("obtained"), pl.len())
        cells = rows.group_by(row="adverb", column="dataset", maintain_order=True).agg(text=text)
        return ReportTable("", "", "", cells.sort("row", maintain_order=True)).grid()

    def clip_notes(self) -> Iterator[str]:
        if slow := too_slow(self.accounts["clips"]):
            yield (
                f"{slow:,} clips have under {SLOWEST_TRUSTED_RATE} frames a second, too few to "
                "trust their motion. They are kept; data/features/status.parquet has each rate."
            )
        if trimmed := kept(self.accounts["clips"])["detail"].is_not_null().sum():
            yield f"{trimmed:,} clips had streams of unequal length, and were cut to the shortest."
