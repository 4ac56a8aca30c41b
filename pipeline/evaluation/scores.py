"""Scores every run of a task, and the video-blind baseline beside them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from pipeline import paths
from pipeline.config.params import Evaluation, Task
from pipeline.evaluation.accuracy import ACCURACIES, Array, accuracy
from pipeline.evaluation.blind import BLIND, blind_scores_by_fold
from pipeline.evaluation.bootstrap import BootstrapScorer
from pipeline.evaluation.intervals import Estimate
from pipeline.storage.schemas import DIFFERENCES, PREDICTIONS, RUNS, SCORES
from pipeline.storage.tables import kept, labelled, records

MEAN_REGIME = "mean"  # Table 3's average over the labelled fractions below 100%.


class ScoreKey(NamedTuple):
    regime: str
    method: str
    role: str
    metric: str
    part: str = "all"


@dataclass(frozen=True)
class Score:
    rows: int
    estimate: Estimate  # Of the mean over seeds.
    by_seed: Array
    shuffled: float | None = None  # The score with another clip's features.


def read_runs(files: paths.TaskPaths) -> pd.DataFrame:
    """The runs of both training stages, with each `folder` given from the root of the study."""
    tables = []
    for file in (files.fixed_runs_file, files.adaptive_runs_file):
        runs = RUNS.read(file)
        tables.append(runs.assign(folder=f"{file.parent.as_posix()}/" + runs["folder"]))
    return pd.concat(tables, ignore_index=True)


def annotations_of(task: Task, annotations: pd.DataFrame) -> pd.DataFrame:
    """The labelled rows of the task's datasets."""
    return labelled(annotations[annotations["dataset"].isin(task.datasets)])


def _read_predictions(folders: list[str], role: str) -> pd.DataFrame:
    """The rows of one role, for one seed after another."""
    table = PREDICTIONS.read_all(Path(folder, paths.PREDICTIONS_FILE) for folder in folders)
    return table[table["role"] == role]


def _as_array(lists: pd.Series, rows: int) -> Array:
    """Seeds x rows x adverbs, from a column of `_read_predictions`."""
    return lists.list.flatten().to_numpy().reshape(len(lists) // rows, rows, -1)


def _accuracies(
    scorer: BootstrapScorer,
    scores: dict[str, Array],
    shuffled: Array | None,
    subsets: list[tuple[str, str, Array]],
) -> Iterator[tuple[str, str, Score]]:
    """One method's accuracy for each metric, part and mask of rows in `subsets`."""
    credits = {m: np.array([scorer.credit(seed) for seed in scores[m]]) for m in ACCURACIES}
    means = [
        scorer.only(mask).grouped_accuracy(credits[metric][:, mask].mean(axis=0), metric)
        for metric, _, mask in subsets
    ]
    estimates = scorer.resamples.estimates(means)
    for (metric, part, mask), estimate in zip(subsets, estimates, strict=True):
        adverb = scorer.adverb[mask]
        by_seed = np.array([accuracy(seed, adverb, metric) for seed in credits[metric][:, mask]])
        control = None
        if shuffled is not None and part == "all":
            control = float(np.mean([accuracy(scorer.credit(s), adverb, metric) for s in shuffled]))
        yield metric, part, Score(len(adverb), estimate, by_seed, control)


def _mean_precisions(scorer: BootstrapScorer, scores: Array) -> Iterator[tuple[str, Score]]:
    by_seed = [scorer.mean_precisions(seed) for seed in scores]
    for metric in by_seed[0]:
        estimates = [seed[metric] for seed in by_seed]
        values = np.array([estimate.value for estimate in estimates])
        yield metric, Score(len(scorer.adverb), Estimate.mean(estimates), values)


@dataclass(frozen=True)
class Evaluator:
    task: Task
    antonyms: pd.DataFrame
    annotations: pd.DataFrame  # Of the task's datasets. Their counts decide the head and the tail.
    settings: Evaluation

    def _parts(self, rows: pd.DataFrame) -> dict[str, Array]:
        """Masks of the head, middle and tail (Table 6), each adverb and each antonym pair."""
        parts = {}
        kinds = {"adverbs": ["adverb"], "actions": ["action"], "pairs": ["action", "adverb"]}
        for kind, columns in kinds.items():
            counts = self.annotations.value_counts(columns).reset_index()
            uses = rows[columns].merge(counts, how="left")["count"].fillna(0)
            middle = getattr(self.settings.long_tail, kind)
            parts[f"long_tail/{kind}, head"] = uses > middle.most
            parts[f"long_tail/{kind}, middle"] = uses.between(middle.least, middle.most)
            parts[f"long_tail/{kind}, tail"] = uses < middle.least
        for adverb, antonym in self.antonyms[["adverb", "antonym"]].to_numpy():
            parts[f"adverb/{adverb}"] = rows["adverb"] == adverb
            if f"antonyms/{antonym} or {adverb}" not in parts:
                parts[f"antonyms/{adverb} or {antonym}"] = rows["adverb"].isin([adverb, antonym])
        return {name: mask.to_numpy() for name, mask in parts.items() if mask.any()}

    def _score_role(
        self, regime: str, role: str, split: pd.DataFrame, runs: pd.DataFrame
    ) -> Iterator[tuple[ScoreKey, Score]]:
        """Scores each method on the rows of one role. `split` and `runs` are those of `regime`."""
        rows = split[split["role"] == role]
        if rows.empty:
            return
        scorer = BootstrapScorer.of(rows, self.antonyms, self.settings.resamples)
        wholes = [(metric, "all", np.ones(len(rows), bool)) for metric in ACCURACIES]
        masks = self._parts(rows) if role == "test" else {}
        parts = [(self.task.metric, part, mask) for part, mask in masks.items()]

        folders = defaultdict(list)
        for run in records(runs.dropna(subset="folder")):
            folders[run["method"], run["setting"]].append(run["folder"])
        metrics = [*ACCURACIES, "map"]
        for method, setting in [(BLIND, None), *folders]:
            # Another model's table names one adverb for each test row. So it has no validation
            # rows, no shuffled control, and no ranking of the rows for mAP.
            is_outside = method in self.task.predictions
            if is_outside and role != "test":
                continue
            shuffled = None
            if method == BLIND:
                scores = {
                    m: blind_scores_by_fold(split, rows, self.antonyms, m)[None] for m in metrics
                }
            else:
                predictions = _read_predictions(folders[method, setting], role)
                scores = dict.fromkeys(metrics, _as_array(predictions["scores"], len(rows)))
                if not is_outside:
                    shuffled = _as_array(predictions["shuffled"], len(rows))

            # Figure 10 shows the streams by antonym pair.
            subsets = wholes + parts if setting in (None, "streams") else wholes
            for metric, part, score in _accuracies(scorer, scores, shuffled, subsets):
                yield ScoreKey(regime, method, role, metric, part), score
            if role == "test" and setting is None and not is_outside:
                for metric, score in _mean_precisions(scorer, scores["map"]):
                    yield ScoreKey(regime, method, role, metric), score

    def _is_headline(self, key: ScoreKey) -> bool:
        return (key.role, key.metric, key.part) == ("test", self.task.metric, "all")

    def _means_over_fractions(self, scores: dict[ScoreKey, Score]) -> dict[ScoreKey, Score]:
        """The fractions share their test rows and so their resamples, which can be averaged."""
        fractions = [name for name in self.task.regimes if name.endswith("%") and name != "100%"]
        by_method: dict[ScoreKey, list[Score]] = defaultdict(list)
        for key, score in scores.items():
            if key.regime in fractions and self._is_headline(key):
                by_method[key._replace(regime=MEAN_REGIME)].append(score)
        return {
            key: Score(
                by_fraction[0].rows,
                Estimate.mean([score.estimate for score in by_fraction]),
                np.mean([score.by_seed for score in by_fraction], axis=0),
            )
            for key, by_fraction in by_method.items()
            if len(by_fraction) == len(fractions) > 1
        }

    def evaluate(
        self, split: pd.DataFrame, runs: pd.DataFrame
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The SCORES and DIFFERENCES tables."""
        scores: dict[ScoreKey, Score] = {}
        for regime in self.task.regimes:
            rows = kept(split[split["regime"] == regime])
            for role in ("test", "validation"):
                scores.update(self._score_role(regime, role, rows, runs[runs["regime"] == regime]))
        scores |= self._means_over_fractions(scores)

        confidence = self.settings.confidence
        score_rows = [
            (
                *key,
                score.rows,
                *score.estimate.with_interval(confidence),
                score.by_seed.std(ddof=1) if len(score.by_seed) > 1 else None,
                score.shuffled,
                score.estimate.groups,
            )
            for key, score in scores.items()
        ]
        difference_rows = []
        for one, other in permutations(filter(self._is_headline, scores), 2):
            if one.regime == other.regime:
                gain = scores[one].estimate - scores[other].estimate
                interval = gain.with_interval(confidence)
                difference_rows.append(
                    (one.regime, one.method, other.method, *interval, gain.groups)
                )
        return SCORES.of(score_rows), DIFFERENCES.of(difference_rows)
