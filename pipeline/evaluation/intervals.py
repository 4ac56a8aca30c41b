"""Intervals that stay valid with few groups and near 100%.

This is a Bayesian bootstrap over groups, with one extra group that is not in the test set. The
extra group gets the worst possible score for the low end, and the best for the high end (Gaffke's
bound). For groups of one row this is the Clopper-Pearson interval.

Sizes: R resamples, G groups, B resamples in a block.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from pipeline.evaluation.accuracy import Array, stratum_means

# All R x G weights would take gigabytes, so they are drawn in blocks that fit a processor's cache.
WEIGHTS_PER_BLOCK = 2_000_000
MIN_RESAMPLES_PER_BLOCK = 64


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
class GroupedMean:
    """A mean from 0 to 1, with the two numbers that a resample needs from each of its groups."""

    value: float
    drawn_as: Array  # G: as in `Resamples`.
    share: Array  # G: the group's share of the mean.
    residual: Array  # G: how far the group pulls the mean.

    def estimate(self, total: Array, pull: Array, extra_weights: Array) -> Estimate:
        """From each resample's weighted sums of `share` and of `residual`."""
        shift = pull / total - self.residual.sum()
        extra = extra_weights * self.share.max()  # It may be as large as the largest real group.
        resampled = 100 * (self.value + shift)
        return Estimate(100 * self.value, resampled, extra / (total + extra), len(self.share))


@dataclass(frozen=True)
class Resamples:
    """Random weights for groups. The rows of a group are correlated, so they share a weight."""

    group: Array  # For each row, as an index.
    drawn_as: Array  # G: the group's row in a block of weights. Row 0 is the extra group's.
    weights_per_resample: int
    count: int

    @classmethod
    def of(cls, groups: pd.Series, count: int) -> Self:
        """`count` resamples, given the name of each row's group."""
        group, names = pd.factorize(groups, sort=True, use_na_sentinel=False)
        return cls(group, 1 + np.arange(len(names)), 1 + len(names), count)

    def only(self, is_chosen: Array) -> Self:
        """The same resamples, for some of the rows."""
        groups, group = np.unique(self.group[is_chosen], return_inverse=True)
        return replace(self, group=group, drawn_as=self.drawn_as[groups])

    def none(self) -> Self:
        """No resamples at all, which is much faster when no interval is needed."""
        return replace(self, count=0)

    def blocks(self) -> Iterable[Array]:
        """The weights, in blocks with B columns. Every call gives the same ones."""
        is_small = self.count * self.weights_per_resample <= WEIGHTS_PER_BLOCK
        return self._kept_blocks if is_small else self._draw_blocks()

    @cached_property
    def _kept_blocks(self) -> list[Array]:
        return list(self._draw_blocks())

    def _draw_blocks(self) -> Iterator[Array]:
        random = np.random.default_rng(0)
        step = max(WEIGHTS_PER_BLOCK // self.weights_per_resample, MIN_RESAMPLES_PER_BLOCK)
        # With no resamples there is one empty block, so that callers need no special case.
        for first in range(0, max(self.count, 1), step):
            shape = min(step, self.count - first), self.weights_per_resample
            yield np.ascontiguousarray(random.standard_exponential(shape).T)

    def grouped_mean(self, credit: Array, stratum: Array | None = None) -> GroupedMean:
        """The mean of the rows' credit (0 to 1), or the mean of the means of their strata.

        A resample moves the value by its groups' residuals. So every stratum keeps its share, and
        differences between strata do not count as noise.
        """
        if stratum is None:
            stratum = np.zeros_like(self.group)
        _, stratum, sizes = np.unique(stratum, return_inverse=True, return_counts=True)
        means = stratum_means(credit, stratum)
        strata = len(means)
        groups = len(self.drawn_as)
        # A stratum with few groups understates its spread, which needs a correction. With a single
        # group it shows no spread at all, so its residuals are measured from chance.
        spanned = np.bincount(np.unique(self.group * strata + stratum) % strata)
        correction = np.sqrt(spanned / (spanned - 1).clip(min=1) * (groups - 1) / groups)
        row_residual = (credit - np.where(spanned > 1, means, 0.5)[stratum]) * correction[stratum]
        row_share = 1 / (strata * sizes[stratum])
        residual = np.bincount(self.group, row_residual * row_share, groups)
        share = np.bincount(self.group, row_share, groups)
        return GroupedMean(float(means.mean()), self.drawn_as, share, residual)

    def estimates(self, means: Sequence[GroupedMean]) -> list[Estimate]:
        """Resamples several means at once, which draws the weights only once.

        They may be means of some of the rows, from `only`.
        """
        terms = [(mean.drawn_as, term) for mean in means for term in (mean.share, mean.residual)]
        places, values = zip(*terms, strict=True)
        starts = np.cumsum([0, *map(len, places)])
        shape = len(terms), self.weights_per_resample
        summing = csr_array((np.concatenate(values), np.concatenate(places), starts), shape)
        summing = summing.tocsc()  # This reads each block in order, which is faster.
        blocks = [np.vstack([weights[0], summing @ weights]) for weights in self.blocks()]
        extra_weights, *sums = np.hstack(blocks)
        return [
            mean.estimate(total, pull, extra_weights)
            for mean, total, pull in zip(means, sums[::2], sums[1::2], strict=True)
        ]

    def mean(self, credit: Array, stratum: Array | None = None) -> Estimate:
        """The estimate of one `grouped_mean`."""
        return self.estimates([self.grouped_mean(credit, stratum)])[0]
