"""How often a 95% interval contains the true score, for simulated methods."""

import multiprocessing
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import NormalDist

import numpy as np
import pandas as pd
from tqdm import tqdm

from benchmarks.result import Result
from pipeline.compute.threads import cores
from pipeline.datasets.published import fetch_published, read_split
from pipeline.evaluation.accuracy import ACCURACIES, Array
from pipeline.evaluation.bootstrap import BootstrapScorer
from pipeline.evaluation.intervals import Estimate

TRIALS = 1000
TRIALS_AT_FULL_SIZE = 400
RESAMPLES = 500
GROUPS = (2, 3, 5, 10, 30, 100)
TRUE_ACCURACIES = (0.7, 0.95, 0.99)
# The share of the variance of a row's noise that its whole group has in common.
CORRELATIONS = (0, 0.8)
SPLITS = {
    "VATEX": "seen_compositions/vatex_adverbs_5",
    "unseen compositions": "unseen_compositions/vatex",
    "VATEX to MSR-VTT": "unseen_domains/vatex2msrvtt",
}
NORMAL = NormalDist()


@dataclass(frozen=True)
class Case:
    name: str
    scorer: BootstrapScorer
    adverbs: int
    accuracy: float
    correlation: float
    trials: int


def _small_cases() -> Iterator[Case]:
    """Two pairs of adverbs, in groups of 1 to 12 rows."""
    antonyms = pd.DataFrame({"adverb": list("abcd"), "antonym": list("badc")})
    for groups, accuracy, correlation in product(GROUPS, TRUE_ACCURACIES, CORRELATIONS):
        random = np.random.default_rng([groups, round(100 * accuracy), round(100 * correlation)])
        group = np.arange(groups).repeat(random.integers(1, 13, groups))
        adverb = random.choice(list("abcd"), len(group), p=[0.5, 0.25, 0.15, 0.1])
        rows = pd.DataFrame({"adverb": adverb, "video_id": group.astype(str)})
        scorer = BootstrapScorer.of(rows, antonyms, RESAMPLES)
        yield Case(f"{groups} groups", scorer, 4, accuracy, correlation, TRIALS)


def _published_cases() -> Iterator[Case]:
    real_data = os.environ.get("ADVERBS_REAL_DATA")
    with tempfile.TemporaryDirectory() as root:
        source = f"{real_data}/published/PseudoAdverbs" if real_data else "github"
        fetch_published(source, Path(root))
        for (name, split), accuracy in product(SPLITS.items(), (0.7, 0.99)):
            rows, antonyms = read_split(Path(root, "splits/with_unlabelled", split))
            scorer = BootstrapScorer.of(rows[rows["role"] == "test"], antonyms, RESAMPLES)
            yield Case(name, scorer, len(antonyms), accuracy, 0.5, TRIALS_AT_FULL_SIZE)


def _noise(case: Case, random: np.random.Generator) -> Array:
    """Rows x adverbs. A group shares its noise, whatever its rows' adverbs are."""
    scorer = case.scorer
    group = scorer.resamples.group
    shared = random.normal(size=(group.max() + 1, case.adverbs))[group]
    # A group's first column of noise always falls on a row's adverb, and its second on the antonym.
    aligned = shared.copy()
    row = np.arange(len(group))
    aligned[row, scorer.adverb] = shared[:, 0]
    aligned[row, scorer.antonym] = shared[:, 1]
    independent = random.normal(size=shared.shape)
    return np.sqrt(case.correlation) * aligned + np.sqrt(1 - case.correlation) * independent


def _gap(accuracy: float) -> float:
    """The gap between the mean scores of a row's adverb and of the other adverbs."""
    return np.sqrt(2) * NORMAL.inv_cdf(accuracy)


def _true_scores(case: Case, accuracy: float) -> dict[str, float]:
    """The scores on an infinite test set with the same shares of adverbs."""
    shares = np.unique(case.scorer.adverb, return_counts=True)[1] / len(case.scorer.adverb)
    recall = (np.arange(2000) + 0.5) / 2000
    false_alarms = np.array([NORMAL.cdf(NORMAL.inv_cdf(r) - _gap(accuracy)) for r in recall])
    hits = np.outer(shares, recall)
    precisions = 100 * (hits / (hits + np.outer(1 - shares, false_alarms))).mean(axis=1)
    accuracies = dict.fromkeys(ACCURACIES, 100 * accuracy)
    return accuracies | {"map_m": precisions.mean(), "map_w": precisions @ shares}


def _estimates(case: Case, accuracy: float, noise: Array) -> dict[str, Estimate]:
    scorer = case.scorer
    scores = noise + _gap(accuracy) * (scorer.adverb[:, None] == np.arange(case.adverbs))
    credit = scorer.credit(scores)
    accuracies = {metric: scorer.accuracy(credit, metric) for metric in ACCURACIES}
    return accuracies | scorer.mean_precisions(scores)


def _trials(case: Case) -> Iterator[tuple[str, bool, float]]:
    """For each interval: its kind, whether it held, and its width.

    The other method's noise is correlated. It is alternately as good, and ten points worse.
    """
    random = np.random.default_rng(0)
    others = [case.accuracy, case.accuracy - 0.1]
    truths = {accuracy: _true_scores(case, accuracy) for accuracy in others}
    for trial in range(case.trials):
        noise = _noise(case, random)
        other_accuracy = others[trial % 2]
        one = _estimates(case, case.accuracy, noise)
        other = _estimates(case, other_accuracy, (noise + _noise(case, random)) / np.sqrt(2))
        for metric, truth in truths[case.accuracy].items():
            gain = truth - truths[other_accuracy][metric]
            for kind, estimate, true in [
                (metric, one[metric], truth),
                (f"{metric} difference", one[metric] - other[metric], gain),
            ]:
                _, low, high = estimate.with_interval(0.95)
                yield kind, low - 1e-6 <= true <= high + 1e-6, high - low


def _column(kind: str) -> str:
    metric = "mAP" if kind.startswith("map") else "Accuracy"
    return f"{metric} difference" if kind.endswith("difference") else metric


def _summary(case: Case) -> list[tuple[str, float, float]]:
    trials = pd.DataFrame(_trials(case), columns=["kind", "held", "width"])
    return list(trials.groupby("kind", sort=False).mean().itertuples(name=None))


def run() -> Result:
    least: dict[str, dict[str, float]] = defaultdict(dict)
    widths: dict[str, list[float]] = defaultdict(list)
    cases = [*_published_cases(), *_small_cases()]
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(cores(), multiprocessing.get_context("spawn")) as pool:
        summaries = list(tqdm(pool.map(_summary, cases), "Simulating", len(cases), mininterval=5))
    for case, summary in zip(cases, summaries, strict=True):
        coverage = least[case.name]
        for kind, held, width in summary:
            coverage[_column(kind)] = min(coverage.get(_column(kind), 100), 100 * held)
            if kind == "over_adverbs" and case.accuracy == 0.7:
                widths[case.name].append(width)
    rows: list[dict[str, object]] = [
        {"Test set": name, **coverage, "Width at 70%": np.mean(widths[name])}
        for name, coverage in least.items()
    ]
    lowest = min(min(coverage.values()) for coverage in least.values())
    return Result(rows, {}, {"least_coverage": round(lowest, 1)})
