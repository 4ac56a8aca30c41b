"""Scores one task's runs, beside the video-blind baseline."""

import polars as pl

from pipeline.evaluation.scores import evaluate_task
from pipeline.params import Params
from pipeline.tables import ADVERB_SCORES, ANTONYMS, RUNS, SCORES, SPLIT
from stages import common


def main(params: Params, task: str) -> None:
    folders = [common.MODELS_DIR / task / group for group in ("fixed", "adaptive")]
    runs = pl.concat(
        RUNS.read(folder / "runs.parquet").with_columns(
            folder=f"{folder.as_posix()}/" + pl.col("folder")
        )
        for folder in folders
    )
    split = SPLIT.read(common.SPLITS_DIR / task / "rows.parquet")
    antonyms = ANTONYMS.read(common.SPLITS_DIR / task / "antonyms.parquet")
    scores, adverb_scores = evaluate_task(split, antonyms, runs, params.evaluation)
    RUNS.write(runs, common.SCORES_DIR / task / "runs.parquet")
    SCORES.write(scores, common.SCORES_DIR / task / "scores.parquet")
    ADVERB_SCORES.write(adverb_scores, common.SCORES_DIR / task / "adverbs.parquet")


if __name__ == "__main__":
    common.run(main)
