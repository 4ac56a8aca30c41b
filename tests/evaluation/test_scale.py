"""Evaluation draws its weights in blocks, which must change no number."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from benchmarks.dense_evaluation import dense_evaluation
from benchmarks.evaluation import evaluate, write_task
from pipeline.evaluation import intervals
from pipeline.evaluation.precision import mean_precisions


def test_blocks_give_the_scores_and_intervals_of_one_dense_matrix(tmp_path, monkeypatch):
    write_task(300, tmp_path)
    with dense_evaluation():
        expected = evaluate(tmp_path)
    monkeypatch.setattr(intervals, "WEIGHTS_PER_BLOCK", 30_000)  # Seven blocks, with a short one.
    # mAP is resampled in float32, where the order of a sum changes its last digits.
    assert evaluate(tmp_path) == pytest.approx(expected, abs=1e-4)


def test_memory_does_not_grow_with_the_resamples():
    random = np.random.default_rng(0)
    scores = random.normal(size=(8000, 2))
    truth = np.eye(2, dtype=bool)[random.integers(2, size=8000)]

    def peak_bytes(count):
        tracemalloc.start()
        mean_precisions(scores, truth, intervals.Resamples.of(pd.Series(range(8000)), count))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(3000) < 1.1 * peak_bytes(750)
