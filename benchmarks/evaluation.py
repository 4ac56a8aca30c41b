"""How the CPU time and the memory of evaluation grow with the test rows."""

import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from benchmarks.dense_evaluation import dense_evaluation
from benchmarks.result import Result
from pipeline.compute.allocator import keep_freed_memory
from pipeline.config.params import SeenCompositions, load_params
from pipeline.config.study import shipped
from pipeline.evaluation.accuracy import Array
from pipeline.evaluation.scores import Evaluator
from pipeline.paths import PARAMS_FILE, PREDICTIONS_FILE
from pipeline.storage.schemas import ANTONYMS, PREDICTIONS, RUNS, SPLIT

SIZES = (12_000, 120_000)
# VATEX Adverbs has this many words.
ADVERBS = 34
ACTIONS = 135
ROWS_PER_GROUP = 3
FOLDS = 2
METHODS = ("weak", "strong")
TASK = SeenCompositions(kind="seen_compositions", datasets=["drawn"], labelled=[1], folds=FOLDS)
INTERVAL = ["score", "low", "high"]

Value = TypeVar("Value")


class Outcome(NamedTuple):
    cpu_seconds: float
    peak_gb: float
    intervals: Array  # Of every score and paired difference.


def write_task(rows: int, folder: Path) -> None:
    """A cross-validated task with a long tail of words, and the random scores of two methods."""
    random = np.random.default_rng(0)

    def long_tail(words: int) -> Array:
        odds = 1 / np.arange(1, words + 1)
        return random.choice(words, rows, p=odds / odds.sum())

    names = np.array([f"adverb{n}" for n in range(ADVERBS)])
    adverb = long_tail(ADVERBS)
    group = np.arange(rows) // ROWS_PER_GROUP
    labels = pd.DataFrame({"action": long_tail(ACTIONS), "group": group}).astype("str")
    labels = labels.assign(adverb=names[adverb], regime=TASK.regimes[0])
    split = pd.concat(
        labels.assign(fold=fold, role=np.where(group % FOLDS == fold, "test", "labelled"))
        for fold in range(FOLDS)
    )
    SPLIT.write(SPLIT.completed(split), folder / "split.parquet")
    pairs = zip(names, names[np.arange(ADVERBS) ^ 1], strict=True)
    ANTONYMS.write(ANTONYMS.of(pairs), folder / "antonyms.parquet")

    tested = adverb[split.index[split["role"] == "test"]]
    for skill, method in enumerate(METHODS, 1):
        noise = random.normal(size=(rows, ADVERBS)).astype(np.float32)
        scores = noise + np.float32(skill) * (tested[:, None] == np.arange(ADVERBS))
        table = pd.DataFrame({"role": "test", "scores": list(scores), "shuffled": list(noise)})
        PREDICTIONS.write(PREDICTIONS.completed(table), folder / method / PREDICTIONS_FILE)


def evaluate(folder: Path) -> Array:
    """Reads and scores the task as the `evaluate` stage does, with the default settings."""
    settings = load_params(shipped() / PARAMS_FILE).evaluation
    split = SPLIT.read(folder / "split.parquet")
    labels = split[split["role"] == "test"]
    runs = RUNS.of(
        {"regime": TASK.regimes[0], "method": method, "folder": str(folder / method)}
        for method in METHODS
    )
    evaluator = Evaluator(TASK, ANTONYMS.read(folder / "antonyms.parquet"), labels, settings)
    return np.vstack([table[INTERVAL] for table in evaluator.evaluate(split, runs)])


def _measure(folder: Path, is_dense: bool) -> Outcome:
    keep_freed_memory()  # As every stage does.
    started = time.process_time()
    with dense_evaluation() if is_dense else nullcontext():
        intervals = evaluate(folder)
    unit_bytes = 1 if sys.platform == "darwin" else 1024
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit_bytes / 1e9
    return Outcome(time.process_time() - started, peak_gb, intervals)


def _in_new_process(function: Callable[..., Value], *arguments: object) -> Value:
    """So that the peak memory of one step does not count for the next."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def run() -> Result:
    table: list[dict[str, object]] = []
    ratios = {}
    outcomes = []
    largest_change = 0.0
    for rows in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            _in_new_process(write_task, rows, Path(folder))
            dense = _in_new_process(_measure, Path(folder), True)
            ours = _in_new_process(_measure, Path(folder), False)
        for name, outcome in {"Dense matrices (baseline)": dense, "Blocks": ours}.items():
            costs = {"CPU (s)": outcome.cpu_seconds, "Peak (MB)": round(1000 * outcome.peak_gb)}
            table.append({"Test rows": rows, "Weights": name, **costs})
        ratios[f"{rows}_rows"] = round(dense.cpu_seconds / ours.cpu_seconds, 2)
        largest_change = max(largest_change, float(abs(dense.intervals - ours.intervals).max()))
        outcomes.append(ours)
    small, large = outcomes
    quality = {
        "cpu_growth_for_10x_rows": round(large.cpu_seconds / small.cpu_seconds, 1),
        "memory_growth_for_10x_rows": round(large.peak_gb / small.peak_gb, 1),
        "peak_gb": round(large.peak_gb, 2),
        "largest_change_in_points": round(largest_change, 6),
    }
    return Result(table, ratios, quality)
