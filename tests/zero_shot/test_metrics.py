"""The zero-shot metrics, against scikit-learn and brute force."""

from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, f1_score, top_k_accuracy_score

from pipeline.evaluation.actions import ActionScorer, best_threshold, missed_classes
from pipeline.evaluation.halves import accuracy_on_halves, compare_on_halves, draw_halves
from pipeline.evaluation.intervals import Resamples


def scorer(truth, resamples=0):
    return ActionScorer(truth, Resamples.of(pd.Series(np.arange(len(truth)) // 2), resamples))


@given(st.integers(0, 999))
def test_the_metrics_against_scikit_learn(seed):
    random = np.random.default_rng(seed)
    truth = random.random((30, 6)) < 0.3
    scores = random.integers(0, 8, (30, 6)) / 8  # These have ties.
    truth[0] = True
    precision = scorer(truth).mean_precision(scores[None]).value
    assert precision == pytest.approx(100 * average_precision_score(truth, scores), abs=1e-4)
    best = max(f1_score(truth.ravel(), scores.ravel() >= level) for level in np.unique(scores))
    assert f1_score(truth.ravel(), scores.ravel() > best_threshold(scores + 1, truth) - 1) == best

    answer = random.integers(0, 6, 30)
    scores = random.random((30, 6))
    expected = top_k_accuracy_score(answer, scores, k=5, labels=range(6))
    assert scorer(np.eye(6, dtype=bool)[answer]).top(scores[None], 5).value == pytest.approx(
        100 * expected
    )


def test_a_class_that_is_not_predicted_is_never_retrieved():
    scores = np.array([[[0.9], [0.8], [0.7], [-np.inf]]])
    truth = np.array([[True], [False], [True], [True]])
    assert scorer(truth).mean_precision(scores).value == pytest.approx(100 * (1 + 2 / 3) / 3)


def test_chance_is_the_mean_over_every_order():
    truth = np.array([[1, 0], [1, 1], [0, 1], [0, 1], [0, 1]], bool)
    orders = np.array(list(permutations(range(5))), float)[..., None].repeat(2, axis=2)
    expected = {"map": scorer(truth).mean_precision(orders).value, "top_1": 60, "top_5": 100}
    assert scorer(truth).by_chance() == pytest.approx(expected)


@given(st.integers(0, 999))
def test_accuracy_on_halves_equals_scoring_each_half_alone(seed):
    random = np.random.default_rng(seed)
    scores = random.random((24, 6))
    answer = np.arange(24) % 6
    subsets = list(map(list, combinations(range(6), 3)))
    expected = [
        100 * np.mean([s[scores[n, s].argmax()] == answer[n] for n in range(24) if answer[n] in s])
        for s in subsets
    ]
    halves = np.array([[c in subset for subset in subsets] for c in range(6)])
    np.testing.assert_allclose(accuracy_on_halves(scores, answer, halves), expected)


def test_wins_on_halves_and_missed_classes():
    assert set(draw_halves(101).sum(axis=0)) == {50}
    truth = np.eye(4, dtype=bool)
    confused = np.array([[2, 0, 0, 0], [2, 1, 0, 0], [0, 0, 2, 0], [0, 0, 0, 2]], float)
    logits = {"right": truth[None] * 1.0, "confused": confused[None]}
    # They tie unless the half is classes 0 and 1, as one in six is.
    assert compare_on_halves(logits, truth)["wins"].to_list() == pytest.approx(
        [700 / 12, 500 / 12], abs=1
    )
    assert missed_classes(logits, truth, list("abcd")).to_numpy().tolist() == [
        ["confused", "b", "a", 1]
    ]
