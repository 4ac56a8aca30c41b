"""What a run leaves in its folder, beside its model."""

from collections.abc import Callable
from pathlib import Path

import polars as pl
from torch import Tensor

from pipeline.learning.data.clips import Rows
from pipeline.learning.data.task import PREDICTED_ROLES
from pipeline.learning.data.vocabulary import Vocabulary
from pipeline.learning.methods.base import Objective
from pipeline.storage.schemas import CLIP_KEY, PREDICTIONS, PSEUDO_LABELS


def write_predictions(
    score: Callable[[Rows], Tensor], rows: dict[str, Rows], clips: int, seed: int, out: Path
) -> None:
    tables = [
        pl.DataFrame(
            {
                "scores": score(rows[role]).numpy(),
                "shuffled": score(rows[role].shuffled(clips, seed + 1)).numpy(),
            }
        ).with_columns(role=pl.lit(role))
        for role in PREDICTED_ROLES
        if len(rows[role])
    ]
    PREDICTIONS.write(PREDICTIONS.completed(pl.concat(tables)), out / "predictions.parquet")


def name_predictions(rows: pl.DataFrame, vocabulary: Vocabulary, out: Path) -> None:
    """From their rows of SPLIT. A stored run knows no names, so renaming clips redoes none."""
    adverb, places = pl.col("adverb"), range(len(vocabulary.adverbs))
    own, other = pl.col("adverb_score"), pl.col("antonym_score")

    def score_of(column: str) -> pl.Expr:
        return pl.col("scores").list.get(pl.col(column).replace_strict(vocabulary.adverbs, places))

    named = (
        PREDICTIONS.read(out / "predictions.parquet")
        .with_columns(rows.select(*CLIP_KEY, "action", "adverb"))
        .with_columns(antonym=adverb.replace_strict(vocabulary.adverbs, vocabulary.antonyms))
        .with_columns(adverb_score=score_of("adverb"), antonym_score=score_of("antonym"))
        .with_columns(predicted=pl.when(own > other).then(adverb).when(own < other).then("antonym"))
    )
    PREDICTIONS.write(named, out / "predictions.parquet")


def write_pseudo_labels(method: Objective, out: Path) -> None:
    if method.tally is not None and method.thresholds is not None and method.tally.proposed.any():
        counts = method.tally.proposed.long().tolist(), method.tally.accepted.long().tolist()
        rows = zip(
            method.model.vocabulary.adverbs, *counts, method.thresholds.tolist(), strict=True
        )
        PSEUDO_LABELS.write(PSEUDO_LABELS.of(rows), out / "pseudo_labels.parquet")
