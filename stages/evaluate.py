"""Scores one task's runs, beside the video-blind baseline."""

import polars as pl

from pipeline.evaluation.scores import Evaluator
from pipeline.params import Params
from pipeline.tables import ANNOTATIONS, ANTONYMS, DIFFERENCES, RUNS, SCORES, SPLIT, labelled
from stages import common


def main(params: Params, name: str) -> None:
    task, out = params.tasks[name], common.SCORES_DIR / name
    folders = [common.MODELS_DIR / name / group for group in ("fixed", "adaptive")]
    runs = pl.concat(
        RUNS.read(folder / "runs.parquet").with_columns(
            folder=f"{folder.as_posix()}/" + pl.col("folder")
        )
        for folder in folders
    )
    evaluator = Evaluator(
        task,
        ANTONYMS.read(common.SPLITS_DIR / name / "antonyms.parquet"),
        labelled(ANNOTATIONS.read(common.ANNOTATIONS_FILE)).filter(
            pl.col("dataset").is_in(task.datasets)
        ),
        params.evaluation,
    )
    scores, differences = evaluator.evaluate(
        SPLIT.read(common.SPLITS_DIR / name / "rows.parquet"), runs
    )
    RUNS.write(runs, out / "runs.parquet")
    SCORES.write(scores, out / "scores.parquet")
    DIFFERENCES.write(differences, out / "differences.parquet")


if __name__ == "__main__":
    common.run(main)
