"""What the report is made from."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from pipeline.params import Task
from pipeline.tables import CLIP_KEY, HISTORY, PSEUDO_LABELS, Table, kept


def _share_obtained(rows: pl.DataFrame) -> float:
    clips = rows.unique(CLIP_KEY)
    return 100 * clips.filter(pl.col("dropped").ne_missing("no_clip")).height / clips.height


@dataclass(frozen=True)
class TaskFindings:
    name: str
    settings: Task
    is_rendered: bool
    split: pl.DataFrame
    runs: pl.DataFrame
    scores: pl.DataFrame
    adverb_scores: pl.DataFrame

    @cached_property
    def titles(self) -> dict[str, str]:
        return {"blind": "Video-blind"} | dict(self.runs.select("method", "title").rows())

    @cached_property
    def regimes(self) -> list[str]:
        return self.split["regime"].unique(maintain_order=True).to_list()

    @cached_property
    def coverage(self) -> float:
        """The percentage of the task's annotated clips that have features."""
        return _share_obtained(self.split)

    def rows_by_role(self, regime: str) -> dict[str, int]:
        return dict(kept(self.split).filter(regime=regime).group_by("role").len().rows())

    def share_seen(self, regime: str) -> float:
        """The percentage of test rows whose action and adverb are labelled together."""
        rows = kept(self.split).filter(regime=regime)
        test = rows.filter(role="test")
        seen = test.join(rows.filter(role="labelled"), ["action", "adverb"], how="semi")
        return 100 * seen.height / test.height

    @cached_property
    def history(self) -> pl.DataFrame:
        return self._mean_over_seeds(HISTORY, "epoch")

    @cached_property
    def pseudo_labels(self) -> pl.DataFrame:
        return self._mean_over_seeds(PSEUDO_LABELS, "adverb")

    def _mean_over_seeds(self, table: Table, key: str) -> pl.DataFrame:
        parts = [
            table.read(Path(folder, f"{table.name}.parquet")).select(
                pl.lit(regime).alias("regime"), pl.lit(method).alias("method"), pl.all()
            )
            for regime, method, folder in self.runs.select("regime", "method", "folder").rows()
        ]
        means = pl.concat(parts).group_by("regime", "method", key, maintain_order=True).mean()
        return means.with_columns(pl.col(pl.Float64).round(4))
