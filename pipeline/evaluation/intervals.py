"""Intervals that hold with few groups and near 100%.

This is a Bayesian bootstrap over groups, with one more group that the test set did not meet. That
group scores as badly as can be for the low end, and as well as can be for the high end (Gaffke's
bound). For groups of one row it gives the Clopper-Pearson interval. Sizes: R resamples, G groups.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

Array = NDArray[Any]
FEW_GROUPS = 30


@dataclass(frozen=True)
class Estimate:
    """A percentage. Estimates from the same rows share their resamples, and so are paired."""

    value: float
    resampled: Array  # R
    unseen_share: Array  # R: the weight of the group that was not met.
    groups: int
    least: float = 0
    # How far the value tends to lie above what an endless test set would give.
    bias: float = 0

    def __sub__(self, other: Self) -> "Estimate":
        return Estimate(
            self.value - other.value,
            self.resampled - other.resampled,
            self.unseen_share,
            self.groups,
            least=-100,
            bias=self.bias - other.bias,
        )

    @staticmethod
    def mean(estimates: Sequence["Estimate"]) -> "Estimate":
        return Estimate(
            float(np.mean([estimate.value for estimate in estimates])),
            np.mean([estimate.resampled for estimate in estimates], axis=0),
            estimates[0].unseen_share,
            estimates[0].groups,
            bias=float(np.mean([estimate.bias for estimate in estimates])),
        )

    def with_interval(self, confidence: float) -> tuple[float, float, float]:
        """The value, and the low and high ends."""
        seen, tail = 1 - self.unseen_share, (1 - confidence) / 2
        worst = seen * (self.resampled - max(self.bias, 0)) + self.unseen_share * self.least
        best = seen * (self.resampled - min(self.bias, 0)) + self.unseen_share * 100
        low = np.clip(np.quantile(worst, tail), self.least, max(self.value, self.least))
        high = np.clip(np.quantile(best, 1 - tail), min(self.value, 100), 100)
        return self.value, float(low), float(high)


@dataclass(frozen=True)
class Resamples:
    """Rows of one group rise and fall together, so the group is what gets a random weight."""

    group: Array  # For each row, as an index.
    weights: Array  # R x G
    unseen_weights: Array  # R

    @classmethod
    def of(cls, groups: pl.Series, count: int) -> Self:
        group = groups.rank("dense").to_numpy().astype(np.int64) - 1
        weights = np.random.default_rng(0).exponential(size=(count, group.max() + 2))
        return cls(group, weights[:, 1:].copy(), weights[:, 0])

    @cached_property
    def weights_by_group(self) -> Array:
        """G x R, in float32."""
        return np.ascontiguousarray(self.weights.T, np.float32)

    def only(self, chosen: Array) -> "Resamples":
        groups, group = np.unique(self.group[chosen], return_inverse=True)
        return Resamples(group, self.weights[:, groups], self.unseen_weights)

    def none(self) -> "Resamples":
        """For values alone, which is much faster."""
        return Resamples(self.group, self.weights[:0], self.unseen_weights[:0])

    def mean(self, credit: Array, stratum: Array | None = None) -> Estimate:
        """Of each row's credit from 0 to 1, or of the means within each stratum, such as an adverb.

        A resample moves the value by its groups' residuals. So every stratum keeps its share, and
        differences between strata are not taken for noise.
        """
        _, stratum = np.unique(self.group * 0 if stratum is None else stratum, return_inverse=True)
        groups, strata = self.weights.shape[1], stratum.max() + 1
        sizes = np.bincount(stratum)
        means = np.bincount(stratum, credit) / sizes
        # A stratum in few groups understates its spread. In one it shows none, and is measured
        # from chance.
        spanned = np.bincount(np.unique(self.group * strata + stratum) % strata)
        correction = np.sqrt(spanned / (spanned - 1).clip(min=1) * (groups - 1) / groups)
        row_residual = (credit - np.where(spanned > 1, means, 0.5)[stratum]) * correction[stratum]
        row_share = 1 / (strata * sizes[stratum])
        residual = np.bincount(self.group, row_residual * row_share, groups)
        share = np.bincount(self.group, row_share, groups)

        total = self.weights @ share
        shift = self.weights @ residual / total - residual.sum()
        unseen = self.unseen_weights * share.max()  # It may weigh as much as any that was met.
        value = float(means.mean())
        return Estimate(100 * value, 100 * (value + shift), unseen / (total + unseen), groups)


def sample_note(rows: int, groups: int) -> str:
    """What the intervals of a test set rest on."""
    note = f"The test has {rows:,} {'row' if rows == 1 else 'rows'} in {groups:,} independent "
    note += "group" if groups == 1 else "groups"
    return f"{note}, too few to say much." if groups < FEW_GROUPS else f"{note}."
