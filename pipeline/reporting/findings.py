"""What the report is made from."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from pipeline.config.params import Task
from pipeline.evaluation.audit import overlaps
from pipeline.evaluation.bootstrap import groups_of
from pipeline.evaluation.intervals import sample_note
from pipeline.evaluation.scores import BLIND
from pipeline.storage.schemas import CLIP_KEY, HISTORY, PSEUDO_LABELS
from pipeline.storage.tables import Table, kept

METRIC_TITLES = {
    "over_adverbs": "Over adverbs",
    "over_clips": "Over clips",
    "map_w": "mAP W",
    "map_m": "mAP M",
}


@dataclass(frozen=True)
class TaskFindings:
    name: str
    settings: Task
    is_rendered: bool
    is_edited: bool
    is_control: bool  # Trained on shuffled features.
    annotations: pl.DataFrame
    split: pl.DataFrame
    runs: pl.DataFrame
    scores: pl.DataFrame
    differences: pl.DataFrame

    @cached_property
    def titles(self) -> dict[str, str]:
        """Of the methods that ran, without the ablations."""
        ran = self.runs.filter(pl.col("setting").is_null()).drop_nulls("folder")
        return {BLIND: "Video-blind"} | dict(ran.select("method", "title").rows())

    @property
    def main_regime(self) -> str:
        return (
            self.settings.ablations.regime if self.settings.ablations else self.settings.regimes[0]
        )

    @cached_property
    def coverage(self) -> float:
        """The percentage of the task's annotated clips that have features."""
        clips = self.split.unique(CLIP_KEY)
        return 100 * clips.filter(pl.col("dropped").ne_missing("no_clip")).height / clips.height

    @property
    def caveat(self) -> str:
        """What has to be said wherever the task's scores are shown."""
        rows = self.split.filter(regime=self.main_regime)
        tested = kept(rows).filter(role="test")
        leaks = rows["dropped"].is_in(["group_in_test", "group_in_validation"]).sum()
        shared = overlaps(kept(rows))["test_rows_with_video_in_training"]
        holds = {
            f"{self.coverage:.1f}% of the clips for '{self.name}' were obtained.": True,
            "The clips are rendered, so the scores say nothing of real footage.": self.is_rendered,
            sample_note(tested.height, groups_of(tested).n_unique()): True,
            f"{leaks:,} rows were left out, since the given split parts their group.": leaks > 0,
            f"{shared:.0f}% of the test rows share a video or group with training.": shared > 0,
            "Manners made by editing are not natural ones.": self.is_edited,
            "This is a control: features were shuffled before training.": self.is_control,
        }
        return " ".join(sentence for sentence in holds if holds[sentence])

    def values_of(self, setting: str) -> dict[str, str]:
        """The runs of an ablation or of the sweep, and the value that each has."""
        return dict(self.runs.filter(setting=setting).select("method", "value").rows())

    def without_ablations(self, table: pl.DataFrame) -> pl.DataFrame:
        return table.filter(pl.col("method").is_in(list(self.titles)))

    def headline(self, **where: str) -> pl.DataFrame:
        """Test scores in the task's own metric, on all rows."""
        return self.scores.filter(role="test", metric=self.settings.metric, part="all", **where)

    def rows_by_role(self, regime: str) -> dict[str, int]:
        return dict(kept(self.split).filter(regime=regime).group_by("role").len().rows())

    @cached_property
    def history(self) -> pl.DataFrame:
        return self._mean_over_seeds(HISTORY, "epoch")

    @cached_property
    def pseudo_labels(self) -> pl.DataFrame:
        return self._mean_over_seeds(PSEUDO_LABELS, "adverb")

    def _mean_over_seeds(self, table: Table, key: str) -> pl.DataFrame:
        parts = [pl.DataFrame(schema={"regime": pl.String, "method": pl.String} | table.columns)]
        for run in self.runs.drop_nulls("folder").to_dicts():
            # Not every method has epochs, or pseudo-labels.
            if (path := Path(run["folder"], f"{table.name}.parquet")).exists():
                names = {column: pl.lit(run[column]) for column in ("regime", "method")}
                parts.append(table.read(path).with_columns(**names).select(parts[0].columns))
        means = pl.concat(parts).group_by("regime", "method", key, maintain_order=True).mean()
        return means.with_columns(pl.col(pl.Float64).round(4))
