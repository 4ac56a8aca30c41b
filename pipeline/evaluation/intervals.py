"""Intervals that stay valid with few groups and near 100%.

This is a Bayesian bootstrap over groups, with one extra group that is not in the test set. The
extra group gets the worst possible score for the low end, and the best for the high end (Gaffke's
bound). For groups of one row this is the Clopper-Pearson interval. Sizes: R resamples, G groups.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from pipeline.evaluation.accuracy import Array, stratum_means


@dataclass(frozen=True)
class Estimate:
    """A percentage. Estimates from the same rows share their resamples, and so are paired."""

    value: float
    resampled: Array  # R
    extra_share: Array  # R: the extra group's share of the weight.
    groups: int
    minimum: float = 0  # The lowest possible value.
    bias: float = 0  # How far the value tends to lie above that of an infinite test set.

    def __sub__(self, other: Self) -> "Estimate":
        return Estimate(
            self.value - other.value,
            self.resampled - other.resampled,
            self.extra_share,
            self.groups,
            minimum=-100,
            bias=self.bias - other.bias,
        )

    @staticmethod
    def mean(estimates: Sequence["Estimate"]) -> "Estimate":
        return Estimate(
            float(np.mean([estimate.value for estimate in estimates])),
            np.mean([estimate.resampled for estimate in estimates], axis=0),
            estimates[0].extra_share,
            estimates[0].groups,
            bias=float(np.mean([estimate.bias for estimate in estimates])),
        )

    def with_interval(self, confidence: float) -> tuple[float, float, float]:
        """The value, and the low and high ends of its interval."""
        tested_share = 1 - self.extra_share
        worst = tested_share * (self.resampled - max(self.bias, 0))
        worst = worst + self.extra_share * self.minimum
        best = tested_share * (self.resampled - min(self.bias, 0)) + self.extra_share * 100
        tail = (1 - confidence) / 2
        low = np.clip(np.quantile(worst, tail), self.minimum, max(self.value, self.minimum))
        high = np.clip(np.quantile(best, 1 - tail), min(self.value, 100), 100)
        return self.value, float(low), float(high)


@dataclass(frozen=True)
class Resamples:
    """Random weights for groups. The rows of a group are correlated, so they share a weight."""

    group: Array  # For each row, as an index.
    weights: Array  # R x G
    extra_weights: Array  # R

    @classmethod
    def of(cls, groups: pd.Series, count: int) -> Self:
        """Draws `count` resamples, given the name of each row's group."""
        group, names = pd.factorize(groups, sort=True, use_na_sentinel=False)
        weights = np.random.default_rng(0).exponential(size=(count, len(names) + 1))
        return cls(group, weights[:, 1:].copy(), weights[:, 0])

    @cached_property
    def weights_by_group(self) -> Array:
        """G x R, in float32."""
        return np.ascontiguousarray(self.weights.T, np.float32)

    def only(self, is_chosen: Array) -> "Resamples":
        """The same resamples, for some of the rows."""
        groups, group = np.unique(self.group[is_chosen], return_inverse=True)
        return Resamples(group, self.weights[:, groups], self.extra_weights)

    def none(self) -> "Resamples":
        """No resamples at all, which is much faster when no interval is needed."""
        return Resamples(self.group, self.weights[:0], self.extra_weights[:0])

    def mean(self, credit: Array, stratum: Array | None = None) -> Estimate:
        """The mean of the rows' credit (0 to 1), or the mean of the means of their strata.

        A resample moves the value by its groups' residuals. So every stratum keeps its share, and
        differences between strata do not count as noise.
        """
        if stratum is None:
            stratum = np.zeros_like(self.group)
        _, stratum, sizes = np.unique(stratum, return_inverse=True, return_counts=True)
        means = stratum_means(credit, stratum)
        strata = len(means)
        groups = self.weights.shape[1]
        # A stratum with few groups understates its spread, which needs a correction. With a single
        # group it shows no spread at all, so its residuals are measured from chance.
        spanned = np.bincount(np.unique(self.group * strata + stratum) % strata)
        correction = np.sqrt(spanned / (spanned - 1).clip(min=1) * (groups - 1) / groups)
        row_residual = (credit - np.where(spanned > 1, means, 0.5)[stratum]) * correction[stratum]
        row_share = 1 / (strata * sizes[stratum])
        residual = np.bincount(self.group, row_residual * row_share, groups)
        share = np.bincount(self.group, row_share, groups)

        total = self.weights @ share
        shift = self.weights @ residual / total - residual.sum()
        extra = self.extra_weights * share.max()  # It may be as large as the largest real group.
        value = float(means.mean())
        return Estimate(100 * value, 100 * (value + shift), extra / (total + extra), groups)
