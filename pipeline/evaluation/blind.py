"""The video-blind baseline, which guesses from the counts of labels and never sees a video."""

import pandas as pd

from pipeline.evaluation.accuracy import Array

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
