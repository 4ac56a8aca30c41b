"""Table 2 of PS-ZSAR's supplement: how much accuracy depends on which half of the classes is used.

Sizes: S seeds, N clips, C classes, H halves.
"""

import numpy as np
import pandas as pd

from pipeline.evaluation.accuracy import Array
from pipeline.storage.schemas import HALVES

RANDOM_HALVES = 10_000
HALVES_PER_BATCH = 1000


def draw_halves(classes: int) -> Array:
    """C x H: whether each class is in each half."""
    first = np.arange(classes)[:, None] < max(classes // 2, 2)
    return np.random.default_rng(0).permuted(first.repeat(RANDOM_HALVES, axis=1), axis=0)


def accuracy_on_halves(scores: Array, answer: Array, halves: Array) -> Array:
    """H percentages. A clip is right in a half that holds its class and none ranked higher."""
    rivals = scores >= scores[np.arange(len(answer)), answer, None]
    # The true class counts -1 and each rival 1, so a half's sum is negative only if it is right.
    votes = np.where(np.arange(len(halves)) == answer[:, None], -1, rivals).astype(np.float32)
    right = []
    for start in range(0, halves.shape[1], HALVES_PER_BATCH):
        batch = halves[:, start : start + HALVES_PER_BATCH].astype(np.float32)
        right.append(np.count_nonzero(votes @ batch < 0, axis=0))
    return 100 * np.concatenate(right) / (np.bincount(answer, minlength=len(halves)) @ halves)


def compare_on_halves(logits: dict[str, Array], truth: Array) -> pd.DataFrame:
    """A HALVES table, from S x N x C for each method. Only clips of one action count."""
    is_single = truth.sum(axis=1) == 1
    if not is_single.any():
        return HALVES.of([])
    answer = truth[is_single].argmax(axis=1)
    halves = draw_halves(truth.shape[1])
    halves = halves[:, halves[np.unique(answer)].any(axis=0)]
    accuracies = np.array(
        [
            np.mean([accuracy_on_halves(seed[is_single], answer, halves) for seed in seeds], axis=0)
            for seeds in logits.values()
        ]
    )
    is_best = np.isclose(accuracies, accuracies.max(axis=0), rtol=0)
    wins = 100 * (is_best / is_best.sum(axis=0)).mean(axis=1)  # A tie is shared.
    return HALVES.of(
        (method, by_half.mean(), by_half.std(), *np.percentile(by_half, [2.5, 97.5]), share)
        for method, by_half, share in zip(logits, accuracies, wins, strict=True)
    )
