"""A run's table of predictions."""

from pathlib import Path

from pipeline.learning.data.clips import Rows
from pipeline.learning.data.task import PREDICTED_ROLES
from pipeline.learning.methods.base import ScoreRows
from pipeline.paths import PREDICTIONS_FILE
from pipeline.storage.schemas import PREDICTIONS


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
