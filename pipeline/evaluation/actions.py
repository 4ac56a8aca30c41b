"""Scores for zero-shot action recognition. Sizes: S seeds, N clips, C classes."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import comb
from typing import Any

import numpy as np
import polars as pl

from pipeline.evaluation.intervals import Array, Estimate, Resamples
from pipeline.evaluation.precision import mean_precisions
from pipeline.storage.schemas import ACTION_SCORES, MISSED_CLASSES

CHANCE, BASELINE = "chance", "nearest_neighbour"
TOP_KS = (1, 3, 5)


def softmax(logits: Array) -> Array:
    odds = np.exp(logits.astype(np.float64) - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def ranks(confidence: Array) -> Array:
    """From 0, for each clip's classes."""
    return (-confidence).argsort(axis=-1, kind="stable").argsort(axis=-1)


def best_threshold(confidence: Array, truth: Array) -> float:
    """By F1 over all decisions. Average precision cannot choose: keeping all is always best."""
    order = (-confidence).argsort(axis=None, kind="stable")
    levels, hits = confidence.ravel()[order], truth.ravel()[order].cumsum()
    f1 = 2 * hits / (np.arange(1, len(hits) + 1) + hits[-1])
    below = np.append(levels[1:], 0)
    best = np.where(levels > below, f1, 0).argmax()  # A threshold cannot part a tie.
    return float((levels[best] + below[best]) / 2)


@dataclass(frozen=True)
class ActionJudge:
    truth: Array  # N x C
    resamples: Resamples

    def top(self, confidence: Array, k: int) -> Estimate:
        """A clip is right if any of its classes is among the k likeliest."""
        return self.resamples.mean(((ranks(confidence) < k) & self.truth).any(axis=2).mean(axis=0))

    def mean_precision(self, scores: Array) -> Estimate:
        """Over the classes that have a clip, from S x N x C."""
        return Estimate.mean(
            [mean_precisions(seed, self.truth, self.resamples)["map_m"] for seed in scores]
        )

    def by_chance(self) -> dict[str, float]:
        """The expected values of a random order."""
        (clips, classes), own = self.truth.shape, self.truth.sum(axis=1)
        misses = {
            k: np.mean(
                [comb(classes - n, min(k, classes)) / comb(classes, min(k, classes)) for n in own]
            )
            for k in (1, 5)
        }
        positives = self.truth.sum(axis=0)[self.truth.any(axis=0)]
        others = (positives - 1) / max(clips - 1, 1)
        precision = others + (1 - others) * np.mean(1 / np.arange(1, clips + 1))
        return {"map": 100 * precision.mean()} | {f"top_{k}": 100 * (1 - misses[k]) for k in misses}


def _decisions(confidence: Array, thresholds: Array) -> dict[str, Array]:
    rank = ranks(confidence)
    every = {"all": np.ones_like(rank, bool), "threshold": confidence > thresholds[:, None, None]}
    return {f"top_{k}": rank < k for k in TOP_KS} | every


def _part_rows(
    judge: ActionJudge, confidences: dict[str, Array], thresholds: dict[str, Array], level: float
) -> Iterator[tuple[Any, ...]]:
    for metric, score in judge.by_chance().items():
        yield CHANCE, "all", metric, score, None, None
    precisions = {method: judge.mean_precision(own) for method, own in confidences.items()}
    once = ActionJudge(judge.truth, judge.resamples.none())
    for method, confidence in confidences.items():
        yield method, "all", "map", *precisions[method].with_interval(level)
        for k in (1, 5):
            yield method, "all", f"top_{k}", *judge.top(confidence, k).with_interval(level)
        if BASELINE in precisions and method != BASELINE:
            gain = precisions[method] - precisions[BASELINE]
            yield method, "all", "map_gain", *gain.with_interval(level)
        for decision, chosen in _decisions(confidence, thresholds[method]).items():
            f1 = 2 * (chosen & judge.truth).sum() / (chosen.sum() + len(chosen) * judge.truth.sum())
            yield method, decision, "f1", 100 * f1, None, None
            if decision != "all":
                score = once.mean_precision(np.where(chosen, confidence, -np.inf)).value
                yield method, decision, "map", score, None, None
        yield method, "threshold", "threshold", 100 * thresholds[method].mean(), None, None


def score_actions(
    logits: dict[str, dict[str, Array]],
    held_out_truth: Array,
    truth: Array,
    groups: pl.Series,
    resamples: int,
    level: float,  # Of the intervals.
) -> pl.DataFrame:
    """An ACTION_SCORES table, from each method's `held_out` and `test` logits."""
    thresholds = {
        method: np.array(
            [best_threshold(seed, held_out_truth) for seed in softmax(own["held_out"])]
        )
        for method, own in logits.items()
    }
    is_single = truth.sum(axis=1) == 1
    parts = {"all": np.ones_like(is_single)}
    if 0 < is_single.sum() < len(is_single):
        parts |= {"one action": is_single, "several actions": ~is_single}
    rows = []
    for part, chosen in parts.items():
        judge = ActionJudge(truth[chosen], Resamples.of(groups.filter(chosen), resamples))
        confidences = {method: softmax(own["test"][:, chosen]) for method, own in logits.items()}
        rows += [
            (
                method,
                part,
                decision,
                metric,
                int(chosen.sum()),
                *figures,
                groups.filter(chosen).n_unique(),
            )
            for method, decision, metric, *figures in _part_rows(
                judge, confidences, thresholds, level
            )
        ]
    return ACTION_SCORES.of(rows)


def missed_classes(logits: dict[str, Array], truth: Array, names: list[str]) -> pl.DataFrame:
    """Table 3: the classes that are never a clip's likeliest, and what is most often instead."""
    rows = []
    for method, own in logits.items():
        likeliest = softmax(own).mean(axis=0).argmax(axis=1)
        for action in np.flatnonzero(truth.any(axis=0)):
            if action not in (guesses := likeliest[truth[:, action]]):
                rows.append(
                    (method, names[action], names[np.bincount(guesses).argmax()], len(guesses))
                )
    return MISSED_CLASSES.of(rows)
