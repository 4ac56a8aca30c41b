"""Table 2 of PS-ZSAR's supplement: how much accuracy depends on which half of the classes is used.

Sizes: N clips, C classes, H halves.
"""

import numpy as np
import polars as pl

from pipeline.evaluation.intervals import Array
from pipeline.storage.schemas import HALVES

RANDOM_HALVES, HALVES_PER_PRODUCT = 10_000, 1000


def draw_halves(classes: int) -> Array:
    """C x H: whether each class is in each half."""
    first = np.arange(classes)[:, None] < max(classes // 2, 2)
    return np.random.default_rng(0).permuted(first.repeat(RANDOM_HALVES, axis=1), axis=0)


def accuracy_on_halves(scores: Array, answer: Array, halves: Array) -> Array:
    """H percentages. A clip is right in a half that holds its class and none ranked higher."""
    rivals = scores >= scores[np.arange(len(answer)), answer, None]
    # Its own class counts -1 and each rival 1, so a half's sum is negative just when it is right.
    votes = np.where(np.arange(len(halves)) == answer[:, None], -1, rivals).astype(np.float32)
    right = [
        np.count_nonzero(
            votes @ halves[:, n : n + HALVES_PER_PRODUCT].astype(np.float32) < 0, axis=0
        )
        for n in range(0, halves.shape[1], HALVES_PER_PRODUCT)
    ]
    return 100 * np.concatenate(right) / (np.bincount(answer, minlength=len(halves)) @ halves)


def compare_on_halves(logits: dict[str, Array], truth: Array) -> pl.DataFrame:
    """A HALVES table, from seeds x N x C for each method. Only clips of one action count."""
    if not (is_single := truth.sum(axis=1) == 1).any():
        return HALVES.of([])
    answer, halves = truth[is_single].argmax(axis=1), draw_halves(truth.shape[1])
    halves = halves[:, halves[np.unique(answer)].any(axis=0)]
    accuracies = np.array(
        [
            np.mean([accuracy_on_halves(seed[is_single], answer, halves) for seed in own], axis=0)
            for own in logits.values()
        ]
    )
    is_best = np.isclose(accuracies, accuracies.max(axis=0), rtol=0)
    wins = 100 * (is_best / is_best.sum(axis=0)).mean(axis=1)  # A tie is shared.
    return HALVES.of(
        (method, own.mean(), own.std(), *np.percentile(own, [2.5, 97.5]), share)
        for method, own, share in zip(logits, accuracies, wins, strict=True)
    )
