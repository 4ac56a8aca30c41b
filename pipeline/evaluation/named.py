"""Puts the names of clips and adverbs beside a run's scores."""

import numpy as np
import pandas as pd

from pipeline.evaluation.accuracy import antonym_credit


def named_predictions(
    stored: pd.DataFrame, split: pd.DataFrame, antonyms: pd.DataFrame
) -> pd.DataFrame:
    """Each predicted row of SPLIT, with the run's scores, its answer and the answer's credit.

    `split` has the kept rows of the run's regime. `stored` is the run's PREDICTIONS table, which
    has one role after another, each in the order of `split`. It needs no names of its own.
    """
    roles = [split[split["role"] == role] for role in stored["role"].unique()]
    rows = pd.concat(roles, ignore_index=True)
    scores = stored["scores"].list.flatten().to_numpy().reshape(len(rows), -1)
    adverbs = pd.Index(antonyms["adverb"])
    adverb = adverbs.get_indexer(rows["adverb"])
    antonym = adverbs.get_indexer(antonyms["antonym"])[adverb]
    credit = antonym_credit(scores, adverb, antonym)
    row = np.arange(len(rows))
    return rows.assign(
        antonym=adverbs[antonym],
        predicted=adverbs[np.where(credit == 1, adverb, antonym)].where(credit != 0.5),
        credit=credit.astype(float),
        adverb_score=scores[row, adverb],
        antonym_score=scores[row, antonym],
        confidence=stored["confidence"].to_numpy(),
    )
