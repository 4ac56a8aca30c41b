"""The data of `dvc metrics` and `dvc plots`. It has no timings, so diffs show only real changes."""

from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.evaluation.blind import BLIND
from pipeline.reporting.results import TaskResults
from pipeline.storage.spreadsheets import write_csv
from pipeline.storage.tables import records


def task_metrics(task: TaskResults) -> dict[str, Any]:
    """Percentages in the task's metric, by regime and method. `accuracy` is on the test rows."""
    metrics: dict[str, Any] = {
        "clips_obtained": round(task.coverage, 2),
        "test_groups": task.ranking(task.main_regime)[BLIND]["groups"],
    }
    if task.folds:
        metrics["folds"] = task.folds
    keys_of = {method: [method] for method in task.titles}
    keys_of |= {method: ["sweep", values] for method, values in task.values_of("sweep").items()}
    for row in records(task.accuracies[task.accuracies["method"].isin(keys_of)]):
        entry = metrics
        for key in (row["regime"], *keys_of[row["method"]]):
            entry = entry.setdefault(key, {})
        if row["role"] == "test":
            entry["accuracy"] = round(row["score"], 2)
            entry["interval"] = f"{row['low']:.1f} to {row['high']:.1f}"
            if row["method"] in task.outside and row["regime"] in task.settings.regimes:
                entry["missing"] = task.missing_rows(row["regime"], row["method"])
        else:
            entry["validation"] = round(row["score"], 2)
    by_method = task.without_ablations(task.pseudo_labels).groupby(["regime", "method"])
    shares = by_method["accepted"].sum() / by_method["proposed"].sum()
    for (regime, method), share in shares.items():
        metrics[regime][method]["accepted"] = round(100 * share, 2)
    return metrics


def _for_plot(task: TaskResults, table: pd.DataFrame) -> pd.DataFrame:
    table = task.without_ablations(table)
    return table.assign(
        regime=f"{task.name} (" + table["regime"] + ")", method=table["method"].map(task.titles)
    ).rename(columns={"regime": "panel", "method": "series"})


def write_plots(tasks: list[TaskResults], folder: Path) -> None:
    """Each plot has a panel for each task and regime, and a series for each method."""
    columns = ["regime", "method", "score", "low", "high"]
    plots = {
        "accuracy": [_for_plot(task, task.test_accuracies[columns]) for task in tasks],
        "training": [_for_plot(task, task.history) for task in tasks],
        "pseudo_labels": [_for_plot(task, task.pseudo_labels) for task in tasks],
    }
    for name, tables in plots.items():
        write_csv(pd.concat(tables), folder / f"{name}.csv")
