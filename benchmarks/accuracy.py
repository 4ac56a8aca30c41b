"""Every method on edits of real clips, with the same streams and the same tuning effort."""

import math
import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import product
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np
import polars as pl

from benchmarks.edited_kinetics import prepare
from benchmarks.result import Result
from pipeline.compute.threads import cores
from pipeline.config.params import (
    Learning,
    Model,
    SeenCompositions,
    Train,
    UnseenCompositions,
    Warmup,
)
from pipeline.evaluation.bootstrap import BootstrapScorer
from pipeline.learning.data.task import TaskData
from pipeline.learning.methods import METHODS
from pipeline.learning.methods.base import MethodSettings
from pipeline.learning.methods.linear_probe import LinearProbe
from pipeline.learning.plan import Run, plan_runs
from pipeline.learning.runner import Runner
from pipeline.splits.build import build_split
from pipeline.splits.sides import is_among, shuffled_groups, take_groups
from pipeline.storage.schemas import ACTION_VECTORS, ANTONYMS, PREDICTIONS, SPLIT
from pipeline.storage.tables import kept

OURS, SEEDS, BATCH_SIZE, WARMUP_STEPS = "manner_probe", range(5), 128, 60
SEEN = SeenCompositions(
    kind="seen_compositions", datasets=["edits"], labelled=[1], test=0.3, validation=0.15
)
UNSEEN = UnseenCompositions(kind="unseen_compositions", datasets=["edits"], validation=0.1)
CONDITIONS = {"5%": 0.05, "20%": 0.2, "100%": 1, "Unseen": None}
MODEL = Model(width=64, heads=4, dropout=0.1, inputs="standardised")
LEARNING = Learning(
    seeds=[0], batch_size=BATCH_SIZE, margin=0.25, weight_decay=5e-5, shuffle_features=False
)
PSEUDO_LABELS: dict[str, Any] = {
    "tau": 0.85,
    "smoothing": 0.1,
    "k": 5,
    "selection": "max_difference",
    "thresholding": "adaptive",
}
# Six candidates for each method and condition, of which validation rows choose one.
SCHEDULES = [
    {"steps": steps, "learning_rate": rate}
    for steps, rates in {150: [3e-3, 1e-2], 600: [3e-3, 1e-2], 2400: [1e-3, 3e-3]}.items()
    for rate in rates
]
PRIORS = [{"prior_variance": variance} for variance in (0.01, 0.1, 0.3, 1, 3, 10)]
ABLATIONS = {
    "without channel relevance": {"sharpness": 0},
    "without centring on the action": {"centre_on_action": False},
    "without the action as a stream": {"action_stream": False},
    "without pseudo-labels": {"pseudo_label_share": 0},
}


def _write_splits(folder: Path) -> None:
    """Seeds share their validation and test videos, and differ in which others are labelled."""
    rows, status, vectors = prepare(folder / "features")
    ACTION_VECTORS.write(vectors, folder / "vectors")
    for (condition, fraction), seed in product(CONDITIONS.items(), SEEDS):
        split, antonyms = build_split("edits", SEEN if fraction else UNSEEN, rows, status, folder)
        if fraction:
            pool = kept(split).filter(role="labelled")
            chosen = is_among(take_groups(shuffled_groups(pool, seed + 1), fraction * pool.height))
            hidden = (pl.col("role") == "labelled") & ~chosen
            split = split.with_columns(
                role=pl.when(hidden).then(pl.lit("action_only")).otherwise("role"),
                adverb=pl.when(~hidden).then("adverb"),
            )
        SPLIT.write(split, folder / f"{condition}_{seed}")
        ANTONYMS.write(antonyms, folder / "antonyms")


@cache
def _data(folder: Path, condition: str, seed: int) -> tuple[TaskData, pl.DataFrame, pl.DataFrame]:
    split, antonyms = SPLIT.read(folder / f"{condition}_{seed}"), ANTONYMS.read(folder / "antonyms")
    vectors = ACTION_VECTORS.read(folder / "vectors")
    return TaskData(split, antonyms, vectors, folder / "features"), kept(split), antonyms


def _accuracy(
    folder: Path, condition: str, method: str, choice: dict[str, Any], seed: int, role: str
) -> float:
    data, split, antonyms = _data(folder, condition, seed)
    ((regime, rows),) = data.regimes.items()
    steps_per_epoch = math.ceil(len(rows["labelled"]) / BATCH_SIZE)
    schedule = {
        "epochs": choice.get("steps", 600) // steps_per_epoch,
        "learning_rate": choice.get("learning_rate", 1),
    }
    own = schedule | {"width": MODEL.width, "batch_size": BATCH_SIZE}
    sections = (
        {method: choice} if "prior_variance" in choice else {"regada": own, "action_changes": own}
    )
    train = Train(methods=[method], **schedule, **sections)
    settings = MethodSettings(LEARNING.margin, schedule["epochs"] // 8, **PSEUDO_LABELS)
    task = SEEN if CONDITIONS[condition] else UNSEEN
    # With no action-only rows, a method that needs them is the supervised one.
    plans = (
        plan_runs(task, data, [name], [seed], settings, False) for name in (method, "supervised")
    )
    run, runner = next(plan for plan in plans if plan)[0], Runner(data, LEARNING)
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        warmup = Warmup(
            epochs=WARMUP_STEPS // steps_per_epoch, learning_rate=3e-3, action_only=False
        )
        start = Run(regime, "warmup", seed, run.streams, MethodSettings(LEARNING.margin), None)
        runner.warm_up([start], MODEL, warmup, out)
        trained = out / runner.train([run], train, out, out)["folder"].item()
        scores = PREDICTIONS.read(trained / "predictions.parquet").filter(role=role)["scores"]
    judge = BootstrapScorer.of(split.filter(role=role), antonyms, resamples=0)
    return judge.accuracy(judge.credit(np.array(scores.to_list())), "over_adverbs").value


def _tuned(folder: Path, condition: str, method: str) -> dict[str, list[float]]:
    """The test accuracy for each seed, of the method and of any ablations."""
    candidates: list[Any] = PRIORS if issubclass(METHODS[method], LinearProbe) else SCHEDULES
    best = max(candidates, key=lambda c: _accuracy(folder, condition, method, c, 0, "validation"))
    print(f"{condition}, {method}: {best}", flush=True)
    variants: dict[str, Any] = {method: {}} | (ABLATIONS if method == OURS else {})
    return {
        name: [_accuracy(folder, condition, method, best | change, seed, "test") for seed in SEEDS]
        for name, change in variants.items()
    }


def run() -> Result:
    scores: dict[str, dict[str, list[float]]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        _write_splits(folder := Path(scratch))
        workers = cores()
        os.environ["ADVERBS_CORES"] = "1"  # For each of them.
        with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
            jobs = {job: pool.submit(_tuned, folder, *job) for job in product(CONDITIONS, METHODS)}
            for (condition, _), job in jobs.items():
                for name, by_seed in job.result().items():
                    scores.setdefault(name, {})[condition] = by_seed

    means = {name: fmean(map(fmean, own.values())) for name, own in scores.items()}
    rows: list[dict[str, object]] = [
        {"Method": METHODS[name].title if name in METHODS else f"... {name}"}
        | {condition: f"{fmean(s):.1f} ± {stdev(s):.1f}" for condition, s in own.items()}
        | {"Mean": means[name]}
        for name, own in scores.items()
    ]
    quality = {
        "gain_over_pseudo_adverbs": means[OURS] - means["pseudo_adverbs"],
        "gain_over_best_other": means[OURS] - max(means[name] for name in METHODS if name != OURS),
    }
    return Result(rows, {}, {name: round(gain, 1) for name, gain in quality.items()})
