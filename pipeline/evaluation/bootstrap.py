"""The metrics of adverb recognition on one set of rows, each with its resamples."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pipeline.evaluation.accuracy import Array, antonym_credit, strata_of
from pipeline.evaluation.intervals import Estimate, GroupedMean, Resamples
from pipeline.evaluation.precision import mean_precisions


def groups_of(rows: pd.DataFrame) -> pd.Series:
    """Each row's group. Published splits, and those of release 0.1.0, have only source videos."""
    return rows["group"].fillna(rows["video_id"]) if "group" in rows else rows["video_id"]


@dataclass(frozen=True)
class BootstrapScorer:
    """Scores all predictions with the same resamples, so that their estimates are paired."""

    adverb: Array  # For each row, as an index.
    antonym: Array
    resamples: Resamples

    @classmethod
    def of(cls, rows: pd.DataFrame, antonyms: pd.DataFrame, resamples: int) -> Self:
        adverbs = antonyms["adverb"].tolist()
        adverb = np.array([adverbs.index(name) for name in rows["adverb"].tolist()])
        antonym = np.array([adverbs.index(name) for name in antonyms["antonym"]])
        return cls(adverb, antonym[adverb], Resamples.of(groups_of(rows), resamples))

    def only(self, is_chosen: Array) -> "BootstrapScorer":
        """A scorer of some of the rows."""
        resamples = self.resamples.only(is_chosen)
        return BootstrapScorer(self.adverb[is_chosen], self.antonym[is_chosen], resamples)

    def credit(self, scores: Array) -> Array:
        """Each row's credit, from rows x adverbs."""
        return antonym_credit(scores, self.adverb, self.antonym)

    def grouped_accuracy(self, credit: Array, metric: str) -> GroupedMean:
        """An accuracy that is ready for `Resamples.estimates`, to be resampled beside others."""
        return self.resamples.grouped_mean(credit, strata_of(self.adverb, metric))

    def accuracy(self, credit: Array, metric: str) -> Estimate:
        return self.resamples.mean(credit, strata_of(self.adverb, metric))

    def mean_precisions(self, scores: Array) -> dict[str, Estimate]:
        """`map_w` and `map_m`, where each adverb ranks all rows."""
        truth = self.adverb[:, None] == np.arange(scores.shape[1])
        return mean_precisions(scores, truth, self.resamples)
