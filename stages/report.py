"""Writes the metrics, the plots' data and the summary."""

from pipeline import tables
from pipeline.files import write_json, write_text
from pipeline.params import Params
from pipeline.reporting.findings import TaskFindings
from pipeline.reporting.metrics import task_metrics
from pipeline.reporting.plots import write_plots
from pipeline.reporting.summary import summarise
from stages import common


def _read_task(params: Params, name: str) -> TaskFindings:
    task = params.tasks[name]
    return TaskFindings(
        name,
        task,
        any(common.is_rendered(params.datasets[d].videos, params.demo) for d in task.datasets),
        tables.SPLIT.read(common.SPLITS_DIR / name / "rows.parquet"),
        tables.RUNS.read(common.SCORES_DIR / name / "runs.parquet"),
        tables.SCORES.read(common.SCORES_DIR / name / "scores.parquet"),
        tables.ADVERB_SCORES.read(common.SCORES_DIR / name / "adverbs.parquet"),
    )


def main(params: Params) -> None:
    tasks = [_read_task(params, name) for name in params.tasks]
    accounts = {
        "captions": tables.CAPTIONS.read_named(common.CAPTIONS_DIR, params.datasets),
        "pairs": tables.ANNOTATIONS.read(common.ANNOTATIONS_FILE),
        "clips": tables.FEATURE_STATUS.read(common.FEATURE_STATUS_FILE),
    }
    out = common.REPORTS_DIR
    write_json(out / "metrics.json", {task.name: task_metrics(task) for task in tasks})
    write_json(out / "counts.json", {name: tables.account(rows) for name, rows in accounts.items()})
    write_plots(tasks, out / "plots")
    shuffled = params.learning.shuffle_features
    write_text(
        out / "summary.md", summarise(tasks, accounts, params.evaluation.confidence, shuffled)
    )
    print(f"The results are in {out / 'summary.md'}.")


if __name__ == "__main__":
    common.run(main)
