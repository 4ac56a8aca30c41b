"""Mean average precision, with its resamples. Sizes: N rows, C classes, R resamples, G groups."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from pipeline.evaluation.accuracy import Array
from pipeline.evaluation.intervals import Estimate, Resamples


def _precisions(
    scores: Array, is_positive: Array, resamples: Resamples
) -> tuple[Array, Array, Array]:
    """Three results for one class. A score of -infinity is never retrieved.

    They are the precision at each positive row, the same without the rows of that row's group,
    and the average precision in each of the R resamples.
    """
    scores = scores.astype(np.float64)
    lowest_hit = scores[is_positive & np.isfinite(scores)].min(initial=np.inf)
    order = np.flatnonzero(scores >= lowest_hit)
    order = order[np.argsort(-scores[order], kind="stable")]
    group = resamples.group[order]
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

    weights = resamples.weights_by_group
    ends, level = np.unique(retrieved, return_inverse=True)
    hit_weights = weights[group[is_hit]]
    between = [weights[group[start:end]].sum(axis=0) for start, end in pairwise([0, *ends])]
    retrieved_weights = np.reshape(between, (len(ends), weights.shape[1])).cumsum(axis=0)
    weighted = hit_weights.cumsum(axis=0)[hits - 1] / retrieved_weights[level]
    positive_weight = weights[resamples.group[is_positive]].sum(axis=0)
    averages = (weighted * hit_weights).sum(axis=0) / positive_weight
    return precision[is_positive], without_group[is_positive], averages


def mean_precisions(scores: Array, truth: Array, resamples: Resamples) -> dict[str, Estimate]:
    """From N x C. `map_w` weights each class by its rows, and `map_m` weights them equally.

    A class with no rows is left out.
    """
    classes = np.flatnonzero(truth.any(axis=0))
    by_class = [_precisions(scores[:, c], truth[:, c], resamples) for c in classes]
    precisions, without_group, averages = zip(*by_class, strict=True)
    class_of_positive, row_of_positive = np.nonzero(truth[:, classes].T)
    positives = replace(resamples, group=resamples.group[row_of_positive])

    estimates = {}
    for metric, strata, class_weights in [
        ("map_w", None, truth.sum(axis=0)[classes]),
        ("map_m", class_of_positive, np.ones(len(classes))),
    ]:
        estimate = positives.mean(np.concatenate(precisions), strata)
        resampled = 100 * class_weights @ np.stack(averages) / class_weights.sum()
        if len(resampled):
            resampled = resampled - resampled.mean() + estimate.value
        # Each row counts itself among those retrieved, which flatters rare classes most.
        bias = estimate.value - positives.none().mean(np.concatenate(without_group), strata).value
        estimates[metric] = replace(estimate, resampled=resampled, bias=bias)
    return estimates
