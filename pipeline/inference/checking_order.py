"""Orders a model's guesses so that checking the first ones teaches it the most.

A row is worth checking if the model is unsure of it, if it resembles other rows that the model is
unsure of, and if no row that has been checked or is listed above it resembles it.
`python -m benchmarks labelling` measures the effect.
Sizes: N rows of one pair, C channels.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array = NDArray[np.float64]

# The cost grows with the square of the rows compared. The rest follow in order of their doubt.
MAX_COMPARED = 600
MAX_CHOSEN = 100  # For each pair. A user should train again long before checking this many.
LABEL_NOISE = 0.3  # One label leaves some doubt even about a clip that looks the same.


def _similarities(features: Array) -> Array:
    """N x N, from 0 to 1. A typical distance between two clips gives about 0.14."""
    lengths = (features**2).sum(axis=1)
    distances = np.maximum(lengths[:, None] + lengths - 2 * features @ features.T, 0)
    return np.exp(-2 * distances / max(float(np.median(distances)), 1e-9))


def _gains(rows: pd.DataFrame, features: Array) -> pd.Series:
    """Chooses rows of one pair in turn, and returns their gains in that order.

    The labels are modelled as a Gaussian process. A row's gain is the variance that its label
    would remove from all the rows, each weighted by the model's doubt about it.
    """
    similarity = _similarities(features)
    is_answered = rows["answered"].to_numpy(bool)
    answered = similarity[is_answered]
    noisy = answered[:, is_answered] + LABEL_NOISE * np.eye(len(answered))
    covariance = similarity - answered.T @ np.linalg.solve(noisy, answered)

    doubt = rows["doubt"].to_numpy()
    actions = rows["action"].to_numpy()
    labels = rows["labels"].to_numpy(float)
    rejections = rows["rejections"].to_numpy(float, copy=True)
    is_open = ~is_answered
    gains = {}
    for _ in range(min(is_open.sum(), MAX_CHOSEN)):
        variance = covariance.diagonal() + LABEL_NOISE
        # The chance that the pair applies to the action at all, so that the row gives a label.
        applies = (labels + 0.5) / (labels + rejections + 1)
        weight = applies * doubt
        gain = weight * (covariance**2 @ weight) / variance
        best = np.where(is_open, gain, -1).argmax()
        gains[rows.index[best]] = gain[best]
        is_open[best] = False
        covariance -= np.outer(covariance[best], covariance[best]) / variance[best]
        if not labels[best]:
            # A few rows are enough to find out whether a pair suits an action that never had it.
            rejections[actions == actions[best]] += 1
    return pd.Series(gains, dtype=float)


def most_useful_first(
    rows: pd.DataFrame, features: Array, labels: Mapping[str, Mapping[str, int]]
) -> pd.DataFrame:
    """Sorts guesses. `labels` counts the model's training labels by action and adverb.

    `rows` has `action`, `adverb`, `antonym`, `confidence`, and these columns:

    - `clip`: its row of `features`, which is clips x C;
    - `trusted`: false if the confidence means little, as it does for an unfamiliar clip;
    - `answered` and `rejected`: whether it has been checked, and whether neither adverb applied;
    - `spare`: whether other rows cover the same footage better.

    Spare and answered rows come last.
    """
    features = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-6)
    guesses = rows[["action", "adverb", "antonym"]].itertuples(index=False)
    table = rows.assign(
        pair=rows[["adverb", "antonym"]].min(axis="columns"),
        doubt=(2 - 2 * rows["confidence"]).where(rows["trusted"], 1.0),
        labels=[
            sum(labels.get(action, {}).get(word, 0) for word in pair) for action, *pair in guesses
        ],
        priority=0.0,
    )
    table["rejections"] = table.groupby(["action", "pair"])["rejected"].transform("sum")
    table = table.sort_values("doubt", ascending=False, kind="stable")
    for _, of_pair in table[table["answered"] | ~table["spare"]].groupby("pair"):
        compared = of_pair.groupby("answered").head(MAX_COMPARED)
        gains = _gains(compared, features[compared["clip"]])
        table.loc[gains.index, "priority"] = gains.cummin()
    keys = {"answered": True, "spare": True, "priority": False, "doubt": False}
    return rows.loc[table.sort_values(list(keys), ascending=list(keys.values())).index]
