"""The data that `dvc plots` draws: a panel for each task and regime, a series for each method."""

from pathlib import Path

import polars as pl

from pipeline.reporting.findings import TaskFindings
from pipeline.storage.spreadsheets import write_csv


def _for_plot(task: TaskFindings, table: pl.DataFrame) -> pl.DataFrame:
    return task.without_ablations(table).select(
        pl.format("{} ({})", pl.lit(task.name), "regime").alias("panel"),
        pl.col("method").replace(task.titles).alias("series"),
        pl.exclude("regime", "method"),
    )


def _tables(task: TaskFindings) -> dict[str, pl.DataFrame]:
    return {
        "accuracy": task.headline().select("regime", "method", "score", "low", "high"),
        "training": task.history,
        "pseudo_labels": task.pseudo_labels,
    }


def write_plots(tasks: list[TaskFindings], out: Path) -> None:
    plots: dict[str, list[pl.DataFrame]] = {}
    for task in tasks:
        for name, table in _tables(task).items():
            plots.setdefault(name, []).append(_for_plot(task, table))
    for name, tables in plots.items():
        write_csv(pl.concat(tables), out / f"{name}.csv")
