"""Writes the metrics, the plots' data, the paper's tables and figures, the summary and the page."""

from pathlib import Path

from pipeline import paths
from pipeline.config.params import Params
from pipeline.mining.pairs import with_outcomes
from pipeline.reporting.dataset_table import dataset_table
from pipeline.reporting.figures import distributions, draw_figure
from pipeline.reporting.gallery import make_gallery
from pipeline.reporting.metrics import task_metrics
from pipeline.reporting.page import render_page
from pipeline.reporting.plots import write_plots
from pipeline.reporting.report import Report
from pipeline.reporting.score_tables import further_tables, paper_tables, sweep_tables
from pipeline.reporting.summary import summarise
from pipeline.reporting.zero_shot import ZeroShotFindings
from pipeline.storage import schemas, tables
from pipeline.storage.files import write_json, write_text
from stages import run
from stages.findings import read_task


def main(params: Params) -> None:
    pairs = schemas.ANNOTATIONS.read(paths.ANNOTATIONS_FILE)
    captions = schemas.CAPTIONS.read_named(paths.CAPTIONS_DIR, params.datasets)
    accounts = {
        "captions": with_outcomes(captions, pairs),
        "pairs": pairs,
        "clips": schemas.FEATURE_STATUS.read(paths.FEATURE_STATUS_FILE),
    }
    tasks = [read_task(params, name) for name in params.tasks]
    out = paths.REPORTS_DIR
    zero_shot = [ZeroShotFindings.read(paths.ZERO_SHOT_SCORES_DIR / n) for n in params.zero_shot]
    metrics = {task.name: task_metrics(task) for task in tasks}
    metrics |= (
        {"zero_shot": {found.name: found.metrics() for found in zero_shot}} if zero_shot else {}
    )
    write_json(out / "metrics.json", metrics)
    counts = {name: tables.account(rows) for name, rows in accounts.items()}
    slow = {"clips_too_slow_to_trust": tables.too_slow(accounts["clips"])}
    write_json(out / "counts.json", counts | slow)
    write_plots(tasks, out / "plots")

    folders = {name: Path(dataset.captions) for name, dataset in params.datasets.items()}
    published = {n: f.name for n, f in folders.items() if f.is_relative_to(paths.PUBLISHED_DIR)}
    verdicts = schemas.VERDICTS.read(paths.VERDICTS_FILE)
    exhibits = [
        dataset_table(accounts["pairs"], accounts["clips"], verdicts, published),
        *paper_tables(tasks),
        *sweep_tables(tasks),
    ]
    described = [task for task in tasks if task.settings.ablations] or tasks[:1]
    exhibits += [exhibit for task in described for exhibit in distributions(task)]
    further = [exhibit for task in tasks for exhibit in further_tables(task)]
    for exhibit in [*exhibits, *further, *(own for found in zero_shot for own in found.exhibits)]:
        exhibit.write(out / "tables")
        if exhibit.is_figure:
            draw_figure(exhibit, out / "figures" / f"{exhibit.name}.png")
    exhibits.sort(key=lambda exhibit: exhibit.place_in_paper)
    report = Report(tasks, zero_shot, exhibits, further, accounts, params.evaluation.confidence)
    write_text(out / "summary.md", summarise(report))
    gallery = make_gallery(
        next(task for task in tasks if task.name == params.saved_task),
        schemas.CLIPS.read_named(paths.CLIPS_DIR, params.datasets),
        paths.FEATURES_DIR,
        params.k[0],
        params.pseudo_labels.selection,
        out / "gallery",
    )
    write_text(out / "index.html", render_page(report, gallery))
    print(f"The results are in {out / 'index.html'} and {out / 'summary.md'}.")


if __name__ == "__main__":
    run(main)
