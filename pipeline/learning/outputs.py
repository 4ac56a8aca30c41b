"""What a run leaves in its folder, beside its model."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from torch import Tensor

from pipeline.learning.data.clips import Rows
from pipeline.learning.data.task import PREDICTED_ROLES
from pipeline.learning.data.vocabulary import Vocabulary
from pipeline.learning.methods.base import Objective
from pipeline.storage.schemas import CLIP_KEY, PREDICTIONS, PSEUDO_LABELS


def write_predictions(
    score: Callable[[Rows], Tensor], rows: dict[str, Rows], clips: int, seed: int, out: Path
) -> None:
    predictions = []
    for role in PREDICTED_ROLES:
        if len(rows[role]):
            scores = score(rows[role]).numpy()
            shuffled = score(rows[role].shuffled(clips, seed + 1)).numpy()
            predictions += [
                {"role": role, "scores": row, "shuffled": shuffled_row}
                for row, shuffled_row in zip(scores, shuffled, strict=True)
            ]
    PREDICTIONS.write(PREDICTIONS.of(predictions), out / "predictions.parquet")


def name_predictions(rows: pd.DataFrame, vocabulary: Vocabulary, out: Path) -> None:
    """From their rows of SPLIT. A stored run knows no names, so renaming clips redoes none."""
    stored = PREDICTIONS.read(out / "predictions.parquet")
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
    PREDICTIONS.write(named, out / "predictions.parquet")


def write_pseudo_labels(method: Objective, out: Path) -> None:
    if method.tally is not None and method.thresholds is not None and method.tally.proposed.any():
        counts = method.tally.proposed.long().tolist(), method.tally.accepted.long().tolist()
        rows = zip(
            method.model.vocabulary.adverbs, *counts, method.thresholds.tolist(), strict=True
        )
        PSEUDO_LABELS.write(PSEUDO_LABELS.of(rows), out / "pseudo_labels.parquet")
