"""Writes every file of the report."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from pipeline import paths
from pipeline.compute.gpus import NO_GPU
from pipeline.compute.processes import has_early_worker, in_processes
from pipeline.config.params import Params
from pipeline.features.streams.quality import too_slow
from pipeline.learning.models.descriptions import SavedDescription
from pipeline.mining.pairs import drop_unpaired_captions
from pipeline.reporting.dataset_table import dataset_table
from pipeline.reporting.figure_tables import distributions
from pipeline.reporting.funnel import funnel
from pipeline.reporting.metrics import task_metrics, write_plots
from pipeline.reporting.page import render_page
from pipeline.reporting.report import Report
from pipeline.reporting.results import read_results
from pipeline.reporting.score_tables import further_tables, paper_tables
from pipeline.reporting.summary import summarise
from pipeline.reporting.zero_shot import ZeroShotResults
from pipeline.storage.files import write_json, write_text
from pipeline.storage.schemas import ANNOTATIONS, CAPTIONS, CLIPS, FEATURE_STATUS, VERDICTS
from pipeline.storage.tables import account, kept


def _read_report(params: Params) -> Report:
    annotations = ANNOTATIONS.read(paths.ANNOTATIONS_FILE)
    status = FEATURE_STATUS.read(paths.FEATURE_STATUS_FILE)
    captions = CAPTIONS.read_all(map(paths.captions_file, params.datasets))
    saved = SavedDescription.read(paths.SAVED_MODEL_DIR)
    tasks = read_results(params, params.tasks, annotations, saved)
    accounts = {
        "captions": drop_unpaired_captions(captions, annotations),
        "pairs": annotations,
        "clips": status,
    }

    folders = {name: Path(dataset.captions) for name, dataset in params.datasets.items()}
    published = {
        name: folder.name
        for name, folder in folders.items()
        if folder.is_relative_to(paths.PUBLISHED_DIR)
    }
    tables = [dataset_table(annotations, status, VERDICTS.read(paths.VERDICTS_FILE), published)]
    tables += paper_tables(tasks)
    for task in [task for task in tasks if task.settings.ablations] or tasks[:1]:
        tables += distributions(task)
    return Report(
        tasks,
        [ZeroShotResults.read(name, params) for name in params.zero_shot],
        sorted(tables, key=lambda table: table.place_in_paper),
        [table for task in tasks for table in further_tables(task)],
        accounts,
        list(funnel(accounts, tasks, params)),
        params.evaluation.confidence,
    )


def _write_all_but_page(params: Params) -> None:
    from pipeline.reporting.figures import draw_figure  # Only this part needs matplotlib.

    report = _read_report(params)
    metrics = {task.name: task_metrics(task) for task in report.tasks}
    if report.zero_shot:
        metrics["zero_shot"] = {task.name: task.metrics() for task in report.zero_shot}
    write_json(paths.METRICS_FILE, metrics)
    counts: dict[str, Any] = {name: account(rows) for name, rows in report.accounts.items()}
    counts["clips_too_slow_to_trust"] = too_slow(kept(report.accounts["clips"])["frame_rate"])
    write_json(paths.COUNTS_FILE, counts)
    write_plots(report.tasks, paths.PLOTS_DIR)

    for table in report.tables:
        table.write(paths.TABLES_DIR)
        if table.is_figure:
            draw_figure(table, paths.FIGURES_DIR / f"{table.name}.png")
    write_text(paths.SUMMARY_FILE, summarise(report))


def _write_page(params: Params) -> None:
    from pipeline.reporting.gallery import make_gallery  # Only this part needs torch.

    report = _read_report(params)
    clips = CLIPS.read_all(map(paths.clips_file, params.datasets))
    gallery = make_gallery(report.saved_first, clips, params.k[0], params.pseudo_labels.selection)
    write_text(paths.PAGE_FILE, render_page(report, gallery))


def _write_part(params: Params, write: Callable[[Params], None]) -> Iterable[None]:
    write(params)
    return ()


def write_report(params: Params) -> None:
    """The two parts take about as long, so a worker that has been started writes one of them."""
    workers = [NO_GPU] if has_early_worker() else []
    list(in_processes(partial(_write_part, params), [_write_page, _write_all_but_page], workers))
