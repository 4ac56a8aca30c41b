"""The video-blind baseline, which guesses from the counts of labels and never sees a video."""

import numpy as np
import pandas as pd

from pipeline.evaluation.accuracy import ACCURACIES, Array, accuracy
from pipeline.evaluation.bootstrap import BootstrapScorer

BLIND = "blind"  # Its name among the methods.


def blind_scores(
    labelled: pd.DataFrame, rows: pd.DataFrame, adverbs: list[str], metric: str
) -> Array:
    """Rows x adverbs, from how often each adverb was labelled with the row's action.

    Each metric gets the guess that suits it best, so that beating the guess means something.
    """
    table = labelled.value_counts(["action", "adverb"]).unstack(fill_value=0)
    table = table.reindex(columns=adverbs, fill_value=0)
    totals = table.to_numpy(float).sum(axis=0)
    counts = table.reindex(rows["action"], fill_value=0).to_numpy(float)
    if metric == "over_adverbs":
        return counts / totals.clip(min=1)
    if metric == "over_clips":
        return counts + totals / (totals.sum() + 1)  # The totals only break ties.
    return counts / counts.sum(axis=1, keepdims=True).clip(min=1)


def blind_scores_by_fold(
    split: pd.DataFrame, rows: pd.DataFrame, antonyms: pd.DataFrame, metric: str
) -> Array:
    """As `blind_scores`, from the labelled rows of each row's own fold, if there are folds."""
    labelled = split[split["role"] == "labelled"]
    adverbs = antonyms["adverb"].tolist()
    if rows["fold"].isna().all():
        return blind_scores(labelled, rows, adverbs, metric)

    scores = np.zeros((len(rows), len(adverbs)))
    for fold, places in rows.groupby("fold").indices.items():
        training = labelled[labelled["fold"] == fold]
        scores[places] = blind_scores(training, rows.iloc[places], adverbs, metric)
    # When two adverbs are equally common, the one that a fold holds out more often is the rarer
    # in its training rows. So the counts can do worse than chance, and beating them would mean
    # nothing. The baseline is then chance itself, with a tie in every row.
    scorer = BootstrapScorer.of(rows, antonyms, resamples=0)
    if metric in ACCURACIES and accuracy(scorer.credit(scores), scorer.adverb, metric) < 50:
        return np.zeros_like(scores)
    return scores
