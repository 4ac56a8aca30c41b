"""The figures that `dvc metrics` shows. They hold no timings, so a diff shows only real change."""

from typing import Any

import polars as pl

from pipeline.reporting.findings import TaskFindings


def task_metrics(task: TaskFindings) -> dict[str, Any]:
    """Percentages, in the task's own metric. `accuracy` is on the test rows."""
    metrics: dict[str, Any] = {"clips_obtained": round(task.coverage, 2)}
    metrics["test_groups"] = task.headline(regime=task.main_regime)["groups"][0]
    places = {method: [method] for method in task.titles}
    places |= {method: ["sweep", values] for method, values in task.values_of("sweep").items()}
    scores = task.scores.filter(
        pl.col("method").is_in(list(places)), metric=task.settings.metric, part="all"
    )
    for row in scores.to_dicts():
        figures = metrics
        for key in (row["regime"], *places[row["method"]]):
            figures = figures.setdefault(key, {})
        if row["role"] == "test":
            figures["accuracy"] = round(row["score"], 2)
            figures["interval"] = f"{row['low']:.1f} to {row['high']:.1f}"
        else:
            figures["validation"] = round(row["score"], 2)
    shares = task.without_ablations(task.pseudo_labels).group_by("regime", "method")
    for regime, method, share in shares.agg(pl.sum("accepted") / pl.sum("proposed")).rows():
        metrics[regime][method]["accepted"] = round(100 * share, 2)
    return metrics
