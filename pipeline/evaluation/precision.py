"""Mean average precision, with its resamples. Sizes: N rows, C classes, B resamples in a block."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from pipeline.evaluation.accuracy import Array
from pipeline.evaluation.intervals import Estimate, Resamples


class Ranking:
    """The rows in the order of one class's scores. A score of -infinity is never retrieved.

    A hit is a positive row that is retrieved.
    """

    def __init__(self, scores: Array, is_positive: Array, resamples: Resamples) -> None:
        scores = scores.astype(np.float64)
        lowest_hit = scores[is_positive & np.isfinite(scores)].min(initial=np.inf)
        order = np.flatnonzero(scores >= lowest_hit)
        order = order[np.argsort(-scores[order], kind="stable")]
        group = resamples.drawn_as[resamples.group[order]]
        is_hit = is_positive[order]
        # Rows that tie share the precision at the last of them, as in scikit-learn.
        retrieved = np.searchsorted(-scores[order], -scores[order][is_hit], "right")
        hits = is_hit.cumsum()[retrieved - 1]

        def in_same_group(is_counted: Array) -> Array:
            """For each hit, how many of the counted rows retrieved with it are in its group."""
            places = np.sort((group * len(order) + np.arange(len(order)))[is_counted])
            first = group[is_hit] * len(order)
            return np.searchsorted(places, first + retrieved) - np.searchsorted(places, first)

        others = retrieved - in_same_group(np.ones_like(is_hit))
        precision, without_group = np.zeros((2, len(scores)))
        precision[order[is_hit]] = hits / retrieved
        without_group[order[is_hit]] = np.where(
            others > 0, (hits - in_same_group(is_hit)) / others.clip(min=1), hits / retrieved
        )
        # The precision at each positive row, and the same without the rows of that row's group.
        self.precisions = precision[is_positive]
        self.precisions_without_group = without_group[is_positive]

        # A step of the ranking ends at each score that a hit has. `steps` counts each one's rows
        # by group. It is stored by column, so that the weights are read in order, which is faster.
        ends, self._step_of_hit = np.unique(retrieved, return_inverse=True)
        bounds = np.array([0, *ends], np.int32)
        self.steps = csr_array(
            (np.ones(len(group), np.float32), group.astype(np.int32), bounds),
            shape=(len(ends), resamples.weights_per_resample),
        ).tocsc()
        self._hits = hits
        self._hit_groups = group[is_hit]
        self._positive_groups = resamples.drawn_as[resamples.group[is_positive]]

    def step_weights(self, weights: Array) -> Array:
        """The total weight of each step. A sparse product needs no copy of the rows' weights."""
        return self.steps @ weights

    def average_precisions(self, weights: Array) -> Array:
        """B values, from a block of weights."""
        hit_weights = weights[self._hit_groups]
        retrieved = self.step_weights(weights).cumsum(axis=0)[self._step_of_hit]
        precisions = hit_weights.cumsum(axis=0)[self._hits - 1] / retrieved
        return (precisions * hit_weights).sum(axis=0) / weights[self._positive_groups].sum(axis=0)


def mean_precisions(scores: Array, truth: Array, resamples: Resamples) -> dict[str, Estimate]:
    """From N x C. `map_w` weights each class by its rows, and `map_m` weights them equally.

    A class with no rows is left out.
    """
    classes = np.flatnonzero(truth.any(axis=0))
    rankings = [Ranking(scores[:, c], truth[:, c], resamples) for c in classes]
    blocks = (weights.astype(np.float32) for weights in resamples.blocks())
    averages = np.hstack([[r.average_precisions(block) for r in rankings] for block in blocks])

    precisions = np.concatenate([ranking.precisions for ranking in rankings])
    without_group = np.concatenate([ranking.precisions_without_group for ranking in rankings])
    class_of_positive, row_of_positive = np.nonzero(truth[:, classes].T)
    positives = replace(resamples, group=resamples.group[row_of_positive])
    strata = {"map_w": None, "map_m": class_of_positive}
    class_weights = {"map_w": truth.sum(axis=0)[classes], "map_m": np.ones(len(classes))}
    means = [positives.grouped_mean(precisions, stratum) for stratum in strata.values()]

    estimates = {}
    for metric, estimate in zip(strata, resamples.estimates(means), strict=True):
        resampled = 100 * class_weights[metric] @ averages / class_weights[metric].sum()
        if len(resampled):
            resampled = resampled - resampled.mean() + estimate.value
        # Each row counts itself among those retrieved, which flatters rare classes most.
        bias = estimate.value - 100 * positives.grouped_mean(without_group, strata[metric]).value
        estimates[metric] = replace(estimate, resampled=resampled, bias=bias)
    return estimates
