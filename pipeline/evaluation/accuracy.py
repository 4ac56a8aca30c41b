"""Accuracy against the antonym, without an interval. Training and evaluation both use it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
ACCURACIES = ("over_adverbs", "over_clips")


def antonym_credit(scores: Array, adverb: Array, antonym: Array) -> Array:
    """For each row: 1 if its adverb scores above its antonym, 0.5 for a tie, and otherwise 0.

    `scores` is rows x adverbs. `adverb` and `antonym` hold a column index for each row.
    """
    row = np.arange(len(adverb))
    return (np.sign(scores[row, adverb] - scores[row, antonym]) + 1) / 2


def strata_of(adverb: Array, metric: str) -> Array:
    """Each row's stratum. Every stratum has the same weight in the metric."""
    return adverb if metric == "over_adverbs" else np.zeros_like(adverb)


def stratum_means(credit: Array, stratum: Array) -> Array:
    """The mean credit of each stratum that has any rows."""
    sizes = np.bincount(stratum)
    return np.bincount(stratum, credit)[sizes > 0] / sizes[sizes > 0]


def accuracy(credit: Array, adverb: Array, metric: str) -> float:
    """The mean credit as a percentage, `over_adverbs` or `over_clips`."""
    return 100 * float(stratum_means(credit, strata_of(adverb, metric)).mean())
