"""Reads what the earlier stages left of a task."""

import polars as pl

from pipeline import tables
from pipeline.params import Params
from pipeline.reporting.findings import TaskFindings
from stages import common


def read_task(params: Params, name: str) -> TaskFindings:
    task, annotations = params.tasks[name], tables.ANNOTATIONS.read(common.ANNOTATIONS_FILE)
    return TaskFindings(
        name,
        task,
        any(common.is_rendered(params.datasets[d].clips, params.demo) for d in task.datasets),
        any(common.is_edited(params.datasets[d].clips) for d in task.datasets),
        params.learning.shuffle_features,
        tables.labelled(annotations).filter(pl.col("dataset").is_in(task.datasets)),
        tables.SPLIT.read(common.SPLITS_DIR / name / "rows.parquet"),
        tables.RUNS.read(common.SCORES_DIR / name / "runs.parquet"),
        tables.SCORES.read(common.SCORES_DIR / name / "scores.parquet"),
        tables.DIFFERENCES.read(common.SCORES_DIR / name / "differences.parquet"),
    )
