"""The figures that `dvc metrics` shows. They hold no timings, so a diff shows only real change."""

from typing import Any

from pipeline.reporting.findings import TaskFindings


def task_metrics(task: TaskFindings) -> dict[str, Any]:
    """Percentages. Accuracy is averaged over adverbs, and is on test rows unless it says not."""
    metrics: dict[str, Any] = {"clips_obtained": round(task.coverage, 2)}
    for row in task.scores.filter(metric="over_adverbs").to_dicts():
        figures = metrics.setdefault(row["regime"], {}).setdefault(row["method"], {})
        if row["role"] == "test":
            figures["accuracy"] = round(row["score"], 2)
            figures["interval"] = f"{row['low']:.1f} to {row['high']:.1f}"
        else:
            figures["validation"] = round(row["score"], 2)
    totals = task.pseudo_labels.drop("adverb").group_by("regime", "method").sum()
    for row in totals.to_dicts():
        accepted = round(100 * row["accepted"] / row["proposed"], 2) if row["proposed"] else 0
        metrics[row["regime"]][row["method"]]["accepted"] = accepted
    return metrics
