"""Every run of a task against the hidden answers, beside the video-blind baseline."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pipeline.evaluation.accuracy import METRICS, Array, Judge, Metric
from pipeline.evaluation.blind import blind_scores
from pipeline.params import Evaluation
from pipeline.tables import ADVERB_SCORES, PREDICTIONS, SCORES, kept

BLIND = "blind"


def _credit_by_seed(judge: Judge, folders: list[str], role: str) -> dict[str, Array]:
    """Seeds x rows, for the true features (`scores`) and for `shuffled` ones."""
    tables = [PREDICTIONS.read(Path(f, "predictions.parquet")).filter(role=role) for f in folders]
    return {
        column: np.stack([judge.credit(np.array(table[column].to_list())) for table in tables])
        for column in ("scores", "shuffled")
    }


def _summarise(judge: Judge, credit: dict[str, Array], blind: Array, metric: Metric) -> list[Any]:
    accuracies = judge.accuracies(credit["scores"].mean(axis=0), metric)
    by_seed = [judge.accuracies(seed, metric)[0] for seed in credit["scores"]]
    return [
        *judge.estimate(accuracies),
        np.std(by_seed, ddof=1) if len(by_seed) > 1 else None,
        judge.accuracies(credit["shuffled"].mean(axis=0), metric)[0],
        *judge.estimate(accuracies - judge.accuracies(blind, metric)),
    ]


def evaluate_task(
    split: pl.DataFrame, antonyms: pl.DataFrame, runs: pl.DataFrame, settings: Evaluation
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The SCORES and ADVERB_SCORES tables. Scores are means over seeds."""
    adverbs = antonyms["adverb"].to_list()
    scores, adverb_scores = [], []
    for (regime,), table in kept(split).group_by("regime", maintain_order=True):
        methods = runs.filter(regime=regime).group_by("method", maintain_order=True).agg("folder")
        labelled = table.filter(role="labelled")
        for role in ("test", "validation"):
            rows = table.filter(role=role)
            judge = Judge(rows, antonyms, settings)
            credits = {name: _credit_by_seed(judge, paths, role) for name, paths in methods.rows()}
            for metric in METRICS:
                blind = judge.credit(
                    blind_scores(labelled, rows, adverbs, metric == "over_adverbs")
                )
                guess = {"scores": blind[None], "shuffled": blind[None]}
                for method, credit in ({BLIND: guess} | credits).items():
                    summary = _summarise(judge, credit, blind, metric)
                    scores.append((regime, method, role, metric, *summary))
                    if (role, metric) == ("test", "over_adverbs"):
                        by_adverb = _by_adverb(rows, credit["scores"].mean(axis=0))
                        adverb_scores += [(regime, method, *row) for row in by_adverb.rows()]
    return SCORES.of(scores), ADVERB_SCORES.of(adverb_scores)


def _by_adverb(rows: pl.DataFrame, credit: Array) -> pl.DataFrame:
    scored = rows.with_columns(score=100 * pl.Series(credit))
    # Rounding hides the order in which threads happened to add.
    return scored.group_by("adverb").agg(pl.len(), pl.mean("score").round(6)).sort("adverb")
