"""The video-blind baseline: what the labelled rows' counts give with no video at all."""

import numpy as np
import polars as pl
from numpy.typing import NDArray


def blind_scores(
    labelled: pl.DataFrame, rows: pl.DataFrame, adverbs: list[str], metric: str
) -> NDArray[np.float64]:
    """Rows x adverbs, from how often each adverb was labelled with the row's action.

    Each metric meets the guess that suits it best, so that beating the guess means something.
    """
    actions = {action: index for index, action in enumerate({*labelled["action"], *rows["action"]})}
    counts = np.zeros((len(actions), len(adverbs)))
    for action, adverb, count in labelled.group_by("action", "adverb").len().iter_rows():
        counts[actions[action], adverbs.index(adverb)] = count
    totals = counts.sum(axis=0)
    if metric == "over_adverbs":
        table = counts / totals.clip(min=1)
    elif metric == "over_clips":
        table = counts + totals / (totals.sum() + 1)  # The total only breaks ties.
    else:
        table = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    return table[[actions[action] for action in rows["action"]]]
