"""The content that the page and the summary share."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from pipeline import paths
from pipeline.features.streams.quality import SLOWEST_TRUSTED_RATE, too_slow
from pipeline.reporting.export import Grid, ReportTable, grid_of
from pipeline.reporting.findings import Headline, headline
from pipeline.reporting.funnel import Step, funnel_cells
from pipeline.reporting.results import TaskResults
from pipeline.reporting.zero_shot import ZeroShotResults
from pipeline.storage.schemas import CLIP_KEY
from pipeline.storage.tables import account, kept, labelled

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
    funnel: list[Step]
    confidence: float

    @property
    def saved_task(self) -> TaskResults:
        return next(task for task in self.tasks if task.is_saved)

    @property
    def saved_first(self) -> list[TaskResults]:
        return sorted(self.tasks, key=lambda task: not task.is_saved)

    @cached_property
    def headlines(self) -> list[Headline]:
        return [*map(headline, self.saved_first), *(task.headline for task in self.zero_shot)]

    @property
    def caveat(self) -> str:
        """What has to be said beside the summary of all tasks."""
        caveat = self.saved_task.caveat
        notes = dict.fromkeys(note for task in self.tasks for note in task.notes)
        others = [f"In another task: {note}" for note in notes if note not in caveat]
        return " ".join([caveat, *others])

    @property
    def score_guide(self) -> str:
        return (
            "Accuracy is the percentage of test rows on which the labelled adverb beats its "
            f"antonym, so chance is 50. Brackets hold {self.confidence:.0%} intervals. Methods tie "
            "when the interval of their paired difference includes 0."
        )

    @property
    def reading_guide(self) -> str:
        """In Markdown."""
        return (
            "Scores are averaged over seeds, and ± is their standard deviation. Intervals come "
            "from resampling groups, such as source videos or people. *Over adverbs* gives every "
            "adverb the same weight. *Video-blind* guesses from label counts alone, and *One "
            "frame* sees a single still picture. Any figure marked *paper* is quoted from Doughty "
            "and Snoek (2022)."
        )

    @cached_property
    def split_grid(self) -> Grid:
        rows = []
        for task in self.tasks:
            for regime in task.settings.regimes:
                counts = task.rows_by_role(regime)
                _read, *reasons, _kept = account(task.final_split(regime)).items()
                rows.append(
                    [
                        f"{task.name} ({regime.replace('_', ' ')})",
                        *(f"{counts[role]:,}" for role in _ROLES),
                        *(f"{percent:.1f}" for percent in task.overlaps(regime).values()),
                        ", ".join(f"{reason} {count:,}" for reason, count in reasons),
                    ]
                )
        roles = [role.replace("_", "-").capitalize() for role in _ROLES]
        return ["Split", *roles, *_OVERLAP_TITLES, "Dropped"], rows

    @property
    def split_note(self) -> str:
        note = "The rows of each split, and the percentage of test rows that overlap with training."
        if any(task.folds for task in self.tasks):
            note += (
                " With cross-validation, the training rows are those of the final fit, and each "
                "test row is compared with the training rows of its own fold."
            )
        return note

    @cached_property
    def funnel_table(self) -> ReportTable:
        note = (
            "In each step, the rows that are dropped and those that are kept add up to the rows "
            "that were read. One caption can give several pairs."
        )
        return ReportTable("funnel", "From captions to labels", note, funnel_cells(self.funnel))

    @property
    def tables(self) -> list[ReportTable]:
        """Every table that is exported."""
        zero_shot = [table for task in self.zero_shot for table in task.tables]
        return [*self.paper_tables, *self.further_tables, *zero_shot, self.funnel_table]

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
        if slow := too_slow(kept(self.accounts["clips"])["frame_rate"]):
            yield (
                f"{slow:,} clips have under {SLOWEST_TRUSTED_RATE} frames a second, too few to "
                f"trust their motion. They are kept; {paths.FEATURE_STATUS_FILE} has each rate."
            )
        if trimmed := kept(self.accounts["clips"])["detail"].count():
            yield f"{trimmed:,} clips had streams of unequal length, and were cut to the shortest."
