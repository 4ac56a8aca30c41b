"""Writes the metrics, the plots' data, the paper's tables and figures, and the summary."""

from pathlib import Path

import polars as pl

from pipeline import tables
from pipeline.files import write_json, write_text
from pipeline.params import Params
from pipeline.reporting.dataset_table import dataset_table
from pipeline.reporting.figures import distributions, draw_figure
from pipeline.reporting.findings import TaskFindings
from pipeline.reporting.metrics import task_metrics
from pipeline.reporting.plots import write_plots
from pipeline.reporting.score_tables import further_tables, paper_tables, sweep_tables
from pipeline.reporting.summary import summarise
from stages import common


def _read_task(params: Params, name: str, annotations: pl.DataFrame) -> TaskFindings:
    task = params.tasks[name]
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


def main(params: Params) -> None:
    accounts = {
        "captions": tables.CAPTIONS.read_named(common.CAPTIONS_DIR, params.datasets),
        "pairs": tables.ANNOTATIONS.read(common.ANNOTATIONS_FILE),
        "clips": tables.FEATURE_STATUS.read(common.FEATURE_STATUS_FILE),
    }
    tasks = [_read_task(params, name, accounts["pairs"]) for name in params.tasks]
    out = common.REPORTS_DIR
    write_json(out / "metrics.json", {task.name: task_metrics(task) for task in tasks})
    counts = {name: tables.account(rows) for name, rows in accounts.items()}
    slow = {"clips_too_slow_to_trust": tables.too_slow(accounts["clips"])}
    write_json(out / "counts.json", counts | slow)
    write_plots(tasks, out / "plots")

    folders = {name: Path(dataset.captions) for name, dataset in params.datasets.items()}
    published = {n: f.name for n, f in folders.items() if f.is_relative_to(common.PUBLISHED_DIR)}
    verdicts = tables.VERDICTS.read(common.VERDICTS_FILE)
    exhibits = [
        dataset_table(accounts["pairs"], accounts["clips"], verdicts, published),
        *paper_tables(tasks),
        *sweep_tables(tasks),
    ]
    described = [task for task in tasks if task.settings.ablations] or tasks[:1]
    exhibits += [exhibit for task in described for exhibit in distributions(task)]
    further = [exhibit for task in tasks for exhibit in further_tables(task)]
    for exhibit in exhibits + further:
        exhibit.write(out / "tables")
        if exhibit.is_figure:
            draw_figure(exhibit, out / "figures" / f"{exhibit.name}.png")
    summary = summarise(tasks, exhibits, further, accounts, params.evaluation.confidence)
    write_text(out / "summary.md", summary)
    print(f"The results are in {out / 'summary.md'}.")


if __name__ == "__main__":
    common.run(main)
