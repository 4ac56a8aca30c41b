"""The metrics of adverbs, for one set of rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from pipeline.evaluation.intervals import Array, Estimate, Resamples
from pipeline.evaluation.precision import mean_precisions

ACCURACIES = ("over_adverbs", "over_clips")
MEAN_PRECISIONS = ("map_w", "map_m")


def groups_of(rows: pl.DataFrame) -> pl.Series:
    """Published splits, and those of release 0.1.0, know only each row's source video."""
    return rows["group"].fill_null(rows["video_id"]) if "group" in rows else rows["video_id"]


@dataclass(frozen=True)
class BootstrapScorer:
    """All predictions that it scores meet the same resamples, so they are paired."""

    adverb: Array  # For each row, as an index.
    antonym: Array
    chosen: Array  # The rows that count.
    resamples: Resamples  # Of those rows.

    @classmethod
    def of(cls, rows: pl.DataFrame, antonyms: pl.DataFrame, resamples: int) -> Self:
        adverbs = antonyms["adverb"].to_list()
        adverb = np.array([adverbs.index(name) for name in rows["adverb"]])
        antonym = np.array([adverbs.index(name) for name in antonyms["antonym"]])
        drawn = Resamples.of(groups_of(rows), resamples)
        return cls(adverb, antonym[adverb], np.ones(rows.height, bool), drawn)

    def only(self, chosen: Array) -> Self:
        """For the accuracy on some of the rows."""
        return replace(self, chosen=chosen, resamples=self.resamples.only(chosen))

    def unresampled(self) -> Self:
        return replace(self, resamples=self.resamples.none())

    def credit(self, scores: Array) -> Array:
        """From rows x adverbs: 1 where the adverb beats its antonym, and a half for a tie."""
        row = np.arange(len(self.adverb))
        return (np.sign(scores[row, self.adverb] - scores[row, self.antonym]) + 1) / 2

    def accuracy(self, credit: Array, metric: str) -> Estimate:
        strata = self.adverb[self.chosen] if metric == "over_adverbs" else None
        return self.resamples.mean(credit[self.chosen], strata)

    def mean_precisions(self, scores: Array) -> dict[str, Estimate]:
        """Each adverb ranks all rows."""
        truth = self.adverb[:, None] == np.arange(scores.shape[1])
        return mean_precisions(scores, truth, self.resamples)
