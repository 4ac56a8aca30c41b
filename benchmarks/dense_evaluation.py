"""The baseline of the evaluation benchmark, which holds all weights in one dense matrix.

It copies the weights of each part of the rows, and those of each class's ranked rows. The rest of
evaluation is the pipeline's own code, so the two give the same scores and intervals.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import pairwise
from unittest.mock import patch

import numpy as np

from pipeline.evaluation import bootstrap, precision
from pipeline.evaluation.accuracy import Array
from pipeline.evaluation.intervals import Estimate, GroupedMean, Resamples


class DenseResamples(Resamples):
    @cached_property
    def _weights(self) -> Array:
        shape = self.count, self.weights_per_resample
        return np.ascontiguousarray(np.random.default_rng(0).exponential(size=shape).T)

    def blocks(self) -> list[Array]:
        return [self._weights]

    def estimates(self, means: Sequence[GroupedMean]) -> list[Estimate]:
        estimates = []
        for mean in means:
            total, pull = np.stack([mean.share, mean.residual]) @ self._weights[mean.drawn_as]
            estimates.append(mean.estimate(total, pull, self._weights[0]))
        return estimates


class DenseRanking(precision.Ranking):
    def step_weights(self, weights: Array) -> Array:
        steps = self.steps.tocsr()
        groups, bounds = steps.indices, steps.indptr
        sums = [weights[groups[start:end]].sum(axis=0) for start, end in pairwise(bounds)]
        return np.reshape(sums, (len(sums), weights.shape[1]))


@contextmanager
def dense_evaluation() -> Iterator[None]:
    with (
        patch.object(bootstrap, "Resamples", DenseResamples),
        patch.object(precision, "Ranking", DenseRanking),
    ):
        yield
