"""The content that the page and the summary share."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from pipeline import paths
from pipeline.evaluation.audit import overlaps
from pipeline.reporting.export import Grid, ReportTable, grid_of
from pipeline.reporting.results import TaskResults
from pipeline.reporting.zero_shot import ZeroShotResults
from pipeline.storage.schemas import CLIP_KEY
from pipeline.storage.tables import SLOWEST_TRUSTED_RATE, account, kept, labelled, too_slow

TASK_TITLES = {
    "seen_compositions": "Seen compositions",
    "unseen_compositions": "Unseen compositions",
    "unseen_domains": "Unseen domains",
}
_ACCOUNT_TITLES = {"captions": "Captions", "pairs": "Verb-adverb pairs", "clips": "Clips"}
_ROLES = ("labelled", "action_only", "validation", "test")
_OVERLAP_TITLES = ["Pair labelled", "Clip labelled", "Clip action-only", "Video in training"]


@dataclass(frozen=True)
class Report:
    tasks: list[TaskResults]
    zero_shot: list[ZeroShotResults]
    paper_tables: list[ReportTable]  # The paper's tables and figures, in its order.
    further_tables: list[ReportTable]
    accounts: dict[str, pd.DataFrame]  # The captions, pairs and clips, with the dropped ones.
    confidence: float

    @property
    def reading_guide(self) -> str:
        """In Markdown."""
        return (
            "A score is the percentage of test rows on which the labelled adverb beats its "
            "antonym, averaged over seeds. Chance is 50. Round brackets hold "
            f"{self.confidence:.0%} intervals from resampling groups, such as source videos or "
            "people, and ± is the standard deviation over seeds. *Video-blind* guesses from label "
            "counts alone. Any figure marked *paper* is quoted from Doughty and Snoek (2022)."
        )

    @cached_property
    def split_grid(self) -> Grid:
        rows = []
        for task in self.tasks:
            for regime in task.settings.regimes:
                split = task.split_of(regime)
                counts = task.rows_by_role(regime)
                _read, *reasons, _kept = account(split).items()
                rows.append(
                    [
                        f"{task.name} ({regime.replace('_', ' ')})",
                        *(f"{counts[role]:,}" for role in _ROLES),
                        *(f"{percent:.1f}" for percent in overlaps(kept(split)).values()),
                        ", ".join(f"{reason} {count:,}" for reason, count in reasons),
                    ]
                )
        roles = [role.replace("_", "-").capitalize() for role in _ROLES]
        return ["Split", *roles, *_OVERLAP_TITLES, "Dropped"], rows

    def account_grids(self) -> Iterator[Grid]:
        for name, rows in self.accounts.items():
            datasets = {key: account(part) for key, part in rows.groupby("dataset", sort=False)}
            lines = [
                [outcome, *(f"{counts.get(outcome, 0):,}" for counts in datasets.values())]
                for outcome in account(rows)
            ]
            yield [_ACCOUNT_TITLES[name], *datasets], lines

    def coverage_grid(self) -> Grid:
        """For each adverb and dataset, how many rows have their clip."""
        status = self.accounts["clips"]
        status = status[CLIP_KEY].assign(obtained=status["dropped"].isna())
        rows = labelled(self.accounts["pairs"]).merge(status, on=CLIP_KEY)
        counts = rows.groupby(["adverb", "dataset"], sort=False)["obtained"].agg(["sum", "size"])
        texts = counts["sum"].astype(str) + " of " + counts["size"].astype(str)
        cells = texts.rename_axis(["row", "column"]).reset_index(name="text")
        return grid_of(cells.sort_values("row", kind="stable"))

    def clip_notes(self) -> Iterator[str]:
        if slow := too_slow(self.accounts["clips"]):
            yield (
                f"{slow:,} clips have under {SLOWEST_TRUSTED_RATE} frames a second, too few to "
                f"trust their motion. They are kept; {paths.FEATURE_STATUS_FILE} has each rate."
            )
        if trimmed := kept(self.accounts["clips"])["detail"].count():
            yield f"{trimmed:,} clips had streams of unequal length, and were cut to the shortest."
