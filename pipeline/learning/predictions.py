"""A run's table of predictions."""

from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.learning.data.clips import Rows
from pipeline.learning.data.task import PREDICTED_ROLES
from pipeline.learning.data.vocabulary import Vocabulary
from pipeline.learning.methods.base import ScoreRows
from pipeline.storage.schemas import CLIP_KEY, PREDICTIONS

PREDICTIONS_FILE = "predictions.parquet"


def write_predictions(
    score: ScoreRows, rows: dict[str, Rows], clips: int, seed: int, out: Path
) -> None:
    """Scores each held-out row on its own clip and, as a control, on a random clip."""
    predictions = []
    for role in PREDICTED_ROLES:
        if len(rows[role]):
            scores = score(rows[role]).numpy()
            shuffled = score(rows[role].shuffled(clips, seed + 1)).numpy()
            predictions += [
                {"role": role, "scores": row, "shuffled": shuffled_row}
                for row, shuffled_row in zip(scores, shuffled, strict=True)
            ]
    PREDICTIONS.write(PREDICTIONS.of(predictions), out / PREDICTIONS_FILE)


def pool_predictions(folds: list[Path], out: Path) -> None:
    """Joins the predictions in the folders of a run's folds."""
    pooled = PREDICTIONS.read_all(folder / PREDICTIONS_FILE for folder in folds)
    PREDICTIONS.write(pooled, out / PREDICTIONS_FILE)


def name_predictions(rows: pd.DataFrame, vocabulary: Vocabulary, out: Path) -> None:
    """Adds the names from their rows of SPLIT.

    A run in the store holds no names of clips, so that renaming clips does not repeat training.
    """
    stored = PREDICTIONS.read(out / PREDICTIONS_FILE)
    scores = stored["scores"].list.flatten().to_numpy().reshape(len(rows), -1)
    adverb = pd.Index(vocabulary.adverbs).get_indexer(rows["adverb"])
    antonym = np.array(vocabulary.antonym_indices)[adverb]
    named = rows[[*CLIP_KEY, "action", "adverb"]].reset_index(drop=True)
    named = named.assign(
        antonym=np.array(vocabulary.adverbs)[antonym],
        adverb_score=scores[named.index, adverb],
        antonym_score=scores[named.index, antonym],
    )
    margin = named["adverb_score"] - named["antonym_score"]
    # A tie predicts neither adverb.
    named["predicted"] = named["adverb"].where(margin > 0, named["antonym"].where(margin < 0))
    named = named.join(stored[["role", "scores", "shuffled"]])
    PREDICTIONS.write(PREDICTIONS.completed(named), out / PREDICTIONS_FILE)
