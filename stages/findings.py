"""Reads what the earlier stages left of a task."""

import polars as pl

from pipeline import paths
from pipeline.config.params import Params
from pipeline.reporting.findings import TaskFindings
from pipeline.storage import schemas, tables


def read_task(params: Params, name: str) -> TaskFindings:
    task, annotations = params.tasks[name], schemas.ANNOTATIONS.read(paths.ANNOTATIONS_FILE)
    return TaskFindings(
        name,
        task,
        any(paths.is_rendered(params.datasets[d].clips, params.demo) for d in task.datasets),
        any(paths.is_edited(params.datasets[d].clips) for d in task.datasets),
        params.learning.shuffle_features,
        tables.labelled(annotations).filter(pl.col("dataset").is_in(task.datasets)),
        schemas.SPLIT.read(paths.SPLITS_DIR / name / "rows.parquet"),
        schemas.RUNS.read(paths.SCORES_DIR / name / "runs.parquet"),
        schemas.SCORES.read(paths.SCORES_DIR / name / "scores.parquet"),
        schemas.DIFFERENCES.read(paths.SCORES_DIR / name / "differences.parquet"),
    )
