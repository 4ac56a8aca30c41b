"""Reads what the earlier stages left of a task."""

import polars as pl

from pipeline import paths, tables
from pipeline.params import Params
from pipeline.reporting.findings import TaskFindings


def read_task(params: Params, name: str) -> TaskFindings:
    task, annotations = params.tasks[name], tables.ANNOTATIONS.read(paths.ANNOTATIONS_FILE)
    return TaskFindings(
        name,
        task,
        any(paths.is_rendered(params.datasets[d].clips, params.demo) for d in task.datasets),
        any(paths.is_edited(params.datasets[d].clips) for d in task.datasets),
        params.learning.shuffle_features,
        tables.labelled(annotations).filter(pl.col("dataset").is_in(task.datasets)),
        tables.SPLIT.read(paths.SPLITS_DIR / name / "rows.parquet"),
        tables.RUNS.read(paths.SCORES_DIR / name / "runs.parquet"),
        tables.SCORES.read(paths.SCORES_DIR / name / "scores.parquet"),
        tables.DIFFERENCES.read(paths.SCORES_DIR / name / "differences.parquet"),
    )
