"""Scores one task's runs, beside the video-blind baseline."""

import polars as pl

from pipeline import paths
from pipeline.config.params import Params
from pipeline.evaluation.scores import Evaluator
from pipeline.storage.schemas import ANNOTATIONS, ANTONYMS, DIFFERENCES, RUNS, SCORES, SPLIT
from pipeline.storage.tables import labelled
from stages import run


def main(params: Params, name: str) -> None:
    task, out = params.tasks[name], paths.SCORES_DIR / name
    folders = [paths.MODELS_DIR / name / group for group in ("fixed", "adaptive")]
    runs = pl.concat(
        RUNS.read(folder / "runs.parquet").with_columns(
            folder=f"{folder.as_posix()}/" + pl.col("folder")
        )
        for folder in folders
    )
    evaluator = Evaluator(
        task,
        ANTONYMS.read(paths.SPLITS_DIR / name / "antonyms.parquet"),
        labelled(ANNOTATIONS.read(paths.ANNOTATIONS_FILE)).filter(
            pl.col("dataset").is_in(task.datasets)
        ),
        params.evaluation,
    )
    scores, differences = evaluator.evaluate(
        SPLIT.read(paths.SPLITS_DIR / name / "rows.parquet"), runs
    )
    RUNS.write(runs, out / "runs.parquet")
    SCORES.write(scores, out / "scores.parquet")
    DIFFERENCES.write(differences, out / "differences.parquet")


if __name__ == "__main__":
    run(main)
