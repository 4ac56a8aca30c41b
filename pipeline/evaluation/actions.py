"""Scores for zero-shot action recognition. Sizes: S seeds, N clips, C classes."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from pipeline.evaluation.accuracy import Array
from pipeline.evaluation.intervals import Estimate, Resamples
from pipeline.evaluation.precision import mean_precisions
from pipeline.storage.schemas import ACTION_SCORES, MISSED_CLASSES

CHANCE = "chance"
BASELINE = "nearest_neighbour"
ACCURACY_KS = (1, 5)
DECISION_KS = (1, 3, 5)


def softmax(logits: Array) -> Array:
    odds = np.exp(logits.astype(np.float64) - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def ranks(confidence: Array) -> Array:
    """The rank of each class within its clip. The likeliest class has rank 0."""
    return (-confidence).argsort(axis=-1, kind="stable").argsort(axis=-1)


def best_threshold(confidence: Array, truth: Array) -> float:
    """The threshold with the best F1. Average precision would always keep every class."""
    order = (-confidence).argsort(axis=None, kind="stable")
    levels = confidence.ravel()[order]
    hits = truth.ravel()[order].cumsum()
    f1 = 2 * hits / (np.arange(1, len(hits) + 1) + hits[-1])
    below = np.append(levels[1:], 0)
    best = np.where(levels > below, f1, 0).argmax()  # A threshold cannot divide a tie.
    return float((levels[best] + below[best]) / 2)


@dataclass(frozen=True)
class ActionScorer:
    truth: Array  # N x C
    resamples: Resamples

    def top(self, confidence: Array, k: int) -> Estimate:
        """Top-k accuracy. A clip is right if any of its classes is among the k likeliest."""
        return self.resamples.mean(((ranks(confidence) < k) & self.truth).any(axis=2).mean(axis=0))

    def mean_precision(self, scores: Array) -> Estimate:
        """The mean over the classes that have a clip, from S x N x C."""
        return Estimate.mean(
            [mean_precisions(seed, self.truth, self.resamples)["map_m"] for seed in scores]
        )

    def by_chance(self) -> dict[str, float]:
        """The expected scores of a random order."""
        clips, classes = self.truth.shape
        positives = self.truth.sum(axis=0)[self.truth.any(axis=0)]
        others = (positives - 1) / max(clips - 1, 1)
        precision = others + (1 - others) * np.mean(1 / np.arange(1, clips + 1))
        scores = {"map": 100 * precision.mean()}
        for k in ACCURACY_KS:
            drawn = min(k, classes)
            misses = [comb(classes - n, drawn) / comb(classes, drawn) for n in self.truth.sum(1)]
            scores[f"top_{k}"] = 100 * (1 - np.mean(misses))
        return scores


def _decisions(confidence: Array, thresholds: Array) -> dict[str, Array]:
    """For each decision rule, S x N x C: whether it predicts each class."""
    rank = ranks(confidence)
    return {
        **{f"top_{k}": rank < k for k in DECISION_KS},
        "all": np.ones_like(rank, bool),
        "threshold": confidence > thresholds[:, None, None],
    }


def _scores_of_part(
    scorer: ActionScorer, confidences: dict[str, Array], thresholds: dict[str, Array], level: float
) -> Iterator[tuple[Any, ...]]:
    """Each score's method, decision rule, metric, value, low end and high end."""
    for metric, score in scorer.by_chance().items():
        yield CHANCE, "all", metric, score, None, None
    precisions = {method: scorer.mean_precision(seeds) for method, seeds in confidences.items()}
    no_intervals = ActionScorer(scorer.truth, scorer.resamples.none())
    for method, confidence in confidences.items():
        yield method, "all", "map", *precisions[method].with_interval(level)
        for k in ACCURACY_KS:
            yield method, "all", f"top_{k}", *scorer.top(confidence, k).with_interval(level)
        if BASELINE in precisions and method != BASELINE:
            gain = precisions[method] - precisions[BASELINE]
            yield method, "all", "map_gain", *gain.with_interval(level)
        positives = len(confidence) * scorer.truth.sum()
        for decision, predicted in _decisions(confidence, thresholds[method]).items():
            f1 = 2 * (predicted & scorer.truth).sum() / (predicted.sum() + positives)
            yield method, decision, "f1", 100 * f1, None, None
            if decision != "all":
                score = no_intervals.mean_precision(np.where(predicted, confidence, -np.inf)).value
                yield method, decision, "map", score, None, None
        yield method, "threshold", "threshold", 100 * thresholds[method].mean(), None, None


def score_actions(
    logits: dict[str, dict[str, Array]],
    held_out_truth: Array,
    truth: Array,
    groups: pd.Series,
    resamples: int,
    level: float,  # Of the intervals.
) -> pd.DataFrame:
    """An ACTION_SCORES table, from each method's `held_out` and `test` logits."""
    thresholds = {}
    for method, sides in logits.items():
        seeds = softmax(sides["held_out"])
        thresholds[method] = np.array([best_threshold(seed, held_out_truth) for seed in seeds])
    is_single = truth.sum(axis=1) == 1
    parts = {"all": np.ones_like(is_single)}
    if 0 < is_single.sum() < len(is_single):
        parts |= {"one action": is_single, "several actions": ~is_single}
    rows = []
    for part, mask in parts.items():
        scorer = ActionScorer(truth[mask], Resamples.of(groups[mask], resamples))
        confidences = {method: softmax(sides["test"][:, mask]) for method, sides in logits.items()}
        scores = _scores_of_part(scorer, confidences, thresholds, level)
        group_count = groups[mask].nunique()
        for method, decision, metric, *interval in scores:
            rows.append((method, part, decision, metric, mask.sum(), *interval, group_count))
    return ACTION_SCORES.of(rows)


def missed_classes(logits: dict[str, Array], truth: Array, names: list[str]) -> pd.DataFrame:
    """Table 3: the classes that never rank first on their clips, and what does so most often."""
    rows = []
    for method, seeds in logits.items():
        likeliest = softmax(seeds).mean(axis=0).argmax(axis=1)
        for action in np.flatnonzero(truth.any(axis=0)):
            guesses = likeliest[truth[:, action]]
            if action not in guesses:
                taken_for = names[np.bincount(guesses).argmax()]
                rows.append((method, names[action], taken_for, len(guesses)))
    return MISSED_CLASSES.of(rows)
