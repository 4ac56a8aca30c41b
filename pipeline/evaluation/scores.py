"""Every run of a task against the answers, beside the video-blind baseline."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from pipeline.config.params import Evaluation, Task
from pipeline.evaluation.blind import blind_scores
from pipeline.evaluation.bootstrap import ACCURACIES, MEAN_PRECISIONS, BootstrapScorer
from pipeline.evaluation.intervals import Array, Estimate
from pipeline.evaluation.parts import find_parts
from pipeline.storage.schemas import DIFFERENCES, PREDICTIONS, SCORES
from pipeline.storage.tables import kept

BLIND = "blind"
MEAN_REGIME = "mean"  # Table 3's average over the labelled fractions below 100%.


class Key(NamedTuple):
    regime: str
    method: str
    role: str
    metric: str
    part: str = "all"


@dataclass(frozen=True)
class Measured:
    rows: int
    estimate: Estimate  # Of the mean over seeds.
    by_seed: Array
    shuffled: float | None = None


def _read_predictions(folders: list[str], role: str) -> dict[str, Array]:
    """Seeds x rows x adverbs, for the true features (`scores`) and for `shuffled` ones."""
    tables = [PREDICTIONS.read(Path(f, "predictions.parquet")).filter(role=role) for f in folders]
    return {
        column: np.stack([t[column].explode().to_numpy().reshape(t.height, -1) for t in tables])
        for column in ("scores", "shuffled")
    }


def _accuracy(
    judge: BootstrapScorer, metric: str, scores: Array, shuffled: Array | None = None
) -> Measured:
    credit, once = np.stack([judge.credit(seed) for seed in scores]), judge.unresampled()
    control = None
    if shuffled is not None:
        control = np.mean([once.accuracy(judge.credit(seed), metric).value for seed in shuffled])
    return Measured(
        int(judge.chosen.sum()),
        judge.accuracy(credit.mean(axis=0), metric),
        np.array([once.accuracy(seed, metric).value for seed in credit]),
        None if control is None else float(control),
    )


def _mean_precisions(judge: BootstrapScorer, scores: Array) -> Iterator[tuple[str, Measured]]:
    by_seed = [judge.mean_precisions(seed) for seed in scores]
    for metric in MEAN_PRECISIONS:
        estimates = [seed[metric] for seed in by_seed]
        values = np.array([estimate.value for estimate in estimates])
        yield metric, Measured(len(judge.adverb), Estimate.mean(estimates), values)


def _mean_over_fractions(measured: dict[Key, Measured], task: Task) -> dict[Key, Measured]:
    """The fractions share their test rows and so their resamples, which can be averaged."""
    fractions = [regime for regime in task.regimes if regime.endswith("%") and regime != "100%"]
    by_method: dict[Key, list[Measured]] = defaultdict(list)
    for key, value in measured.items():
        if key.regime in fractions and key[2:] == ("test", task.metric, "all"):
            by_method[key._replace(regime=MEAN_REGIME)].append(value)
    return {
        key: Measured(
            values[0].rows,
            Estimate.mean([value.estimate for value in values]),
            np.mean([value.by_seed for value in values], axis=0),
        )
        for key, values in by_method.items()
        if len(values) == len(fractions) > 1
    }


@dataclass(frozen=True)
class Evaluator:
    task: Task
    antonyms: pl.DataFrame
    annotations: pl.DataFrame  # Of the task's datasets, to say what is head and what is tail.
    settings: Evaluation

    def _measure(
        self, regime: str, role: str, split: pl.DataFrame, runs: pl.DataFrame
    ) -> Iterator[tuple[Key, Measured]]:
        rows, labelled = split.filter(role=role), split.filter(role="labelled")
        judge = BootstrapScorer.of(rows, self.antonyms, self.settings.resamples)
        masks = find_parts(rows, self.antonyms, self.annotations, self.settings.long_tail)
        parts = {name: judge.only(mask) for name, mask in masks.items()}
        methods = runs.group_by("method", "setting", maintain_order=True).agg("folder").rows()
        for method, setting, folders in [(BLIND, None, []), *methods]:
            if folders:
                predictions = _read_predictions(folders, role)
                scores = dict.fromkeys([*ACCURACIES, "map"], predictions["scores"])
            else:
                adverbs, predictions = self.antonyms["adverb"].to_list(), {}
                scores = {
                    metric: blind_scores(labelled, rows, adverbs, metric)[None]
                    for metric in [*ACCURACIES, "map"]
                }
            for metric in ACCURACIES:
                value = _accuracy(judge, metric, scores[metric], predictions.get("shuffled"))
                yield Key(regime, method, role, metric), value
            if role == "test" and setting in (None, "streams"):
                metric = self.task.metric
                for name, part in parts.items():
                    yield (
                        Key(regime, method, role, metric, name),
                        _accuracy(part, metric, scores[metric]),
                    )
            if role == "test" and setting is None:
                for name, value in _mean_precisions(judge, scores["map"]):
                    yield Key(regime, method, role, name), value

    def evaluate(
        self, split: pl.DataFrame, runs: pl.DataFrame
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The SCORES and DIFFERENCES tables."""
        measured: dict[Key, Measured] = {}
        for regime in self.task.regimes:
            rows, own = kept(split).filter(regime=regime), runs.filter(regime=regime)
            for role in ("test", "validation"):
                if role in rows["role"]:
                    measured.update(self._measure(regime, role, rows, own.drop_nulls("folder")))
        measured |= _mean_over_fractions(measured, self.task)

        confidence = self.settings.confidence
        scores = SCORES.of(
            (
                *key,
                value.rows,
                *value.estimate.with_interval(confidence),
                value.by_seed.std(ddof=1) if len(value.by_seed) > 1 else None,
                value.shuffled,
                value.estimate.groups,
            )
            for key, value in measured.items()
        )
        headline = [key for key in measured if key[2:] == ("test", self.task.metric, "all")]
        differences = DIFFERENCES.of(
            (
                *one[:2],
                other.method,
                *(measured[one].estimate - measured[other].estimate).with_interval(confidence),
                measured[one].estimate.groups,
            )
            for one, other in permutations(headline, 2)
            if one.regime == other.regime
        )
        return scores, differences
