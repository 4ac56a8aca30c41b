"""Mean average precision, with its resamples. Sizes: N rows, C classes, R resamples, G groups."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from pipeline.evaluation.intervals import Array, Estimate, Resamples


def _precisions(
    scores: Array, is_positive: Array, resamples: Resamples
) -> tuple[Array, Array, Array]:
    """One class's precision at each of its rows, the same without the row's group, and R averages.

    A score of -infinity is never retrieved.
    """
    scores = scores.astype(np.float64)
    is_found = is_positive & np.isfinite(scores)
    order = np.flatnonzero(scores >= scores[is_found].min(initial=np.inf))
    order = order[np.argsort(-scores[order], kind="stable")]
    group, is_hit = resamples.group[order], is_positive[order]
    # Rows that tie share the precision at the last of them, as in scikit-learn.
    retrieved = np.searchsorted(-scores[order], -scores[order][is_hit], "right")
    hits = is_hit.cumsum()[retrieved - 1]

    def of_own_group(counted: Array) -> Array:
        """For each hit, how many of the counted rows retrieved with it are in its group."""
        places = np.sort((group * len(order) + np.arange(len(order)))[counted])
        first = group[is_hit] * len(order)
        return np.searchsorted(places, first + retrieved) - np.searchsorted(places, first)

    others = retrieved - of_own_group(np.ones_like(is_hit))
    precision, without_own = np.zeros((2, len(scores)))
    precision[order[is_hit]] = hits / retrieved
    without_own[order[is_hit]] = np.where(
        others > 0, (hits - of_own_group(is_hit)) / others.clip(min=1), hits / retrieved
    )

    weights = resamples.weights_by_group
    ends, level = np.unique(retrieved, return_inverse=True)
    hit_weights = weights[group[is_hit]]
    between = [weights[group[start:end]].sum(axis=0) for start, end in pairwise([0, *ends])]
    retrieved_weights = np.reshape(between, (len(ends), weights.shape[1])).cumsum(axis=0)
    weighted = hit_weights.cumsum(axis=0)[hits - 1] / retrieved_weights[level]
    averages = (weighted * hit_weights).sum(axis=0) / weights[resamples.group[is_positive]].sum(
        axis=0
    )
    return precision[is_positive], without_own[is_positive], averages


def mean_precisions(scores: Array, truth: Array, resamples: Resamples) -> dict[str, Estimate]:
    """From N x C. A class with any row counts once in `map_m`, and once a row in `map_w`."""
    classes = np.flatnonzero(truth.any(axis=0))
    each = [_precisions(scores[:, c], truth[:, c], resamples) for c in classes]
    precision, without_own = (np.concatenate([own[part] for own in each]) for part in (0, 1))
    resampled = np.stack([own[2] for own in each])  # C x R
    stratum, row = np.nonzero(truth[:, classes].T)
    of_positives = replace(resamples, group=resamples.group[row])

    estimates = {}
    for name, strata, counts in [
        ("map_w", None, truth.sum(axis=0)[classes]),
        ("map_m", stratum, np.ones(len(classes))),
    ]:
        linear = of_positives.mean(precision, strata)
        draws = 100 * counts @ resampled / counts.sum()
        # Each row counts itself among those retrieved, which flatters rare classes most.
        bias = linear.value - of_positives.none().mean(without_own, strata).value
        if len(draws):
            draws = draws - draws.mean() + linear.value
        estimates[name] = replace(linear, resampled=draws, bias=bias)
    return estimates
