"""What a run leaves in its folder, beside its model."""

from collections.abc import Callable
from pathlib import Path

import polars as pl
from torch import Tensor

from pipeline.learning.clips import Rows
from pipeline.learning.methods.base import Objective
from pipeline.tables import PREDICTIONS, PSEUDO_LABELS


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
        for role in ("validation", "test")
        if len(rows[role])
    ]
    PREDICTIONS.write(pl.concat(tables), out / "predictions.parquet")


def write_pseudo_labels(method: Objective, out: Path) -> None:
    if method.tally is not None and method.thresholds is not None and method.tally.proposed.any():
        counts = method.tally.proposed.long().tolist(), method.tally.accepted.long().tolist()
        rows = zip(
            method.model.vocabulary.adverbs, *counts, method.thresholds.tolist(), strict=True
        )
        PSEUDO_LABELS.write(PSEUDO_LABELS.of(rows), out / "pseudo_labels.parquet")
