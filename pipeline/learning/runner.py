"""Carries out planned runs, and copies each result from the store to its stage's output."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.compute.jobs import complete, complete_in_store
from pipeline.evaluation.named import named_predictions
from pipeline.learning.authors_checkpoint import load_authors_model
from pipeline.learning.data.task import TaskData
from pipeline.learning.jobs import NOTE_FILE, Job
from pipeline.learning.models.descriptions import MODEL_FILE
from pipeline.learning.plan import Run, run_folder
from pipeline.learning.predictions import pool_predictions, write_predictions
from pipeline.learning.trainer import score_adverbs
from pipeline.paths import PREDICTIONS_FILE
from pipeline.storage.files import file_sha256, fingerprint, store
from pipeline.storage.schemas import PREDICTIONS, RUNS


@contextmanager
def _tables_dir(out: Path) -> Iterator[Path]:
    """A scratch folder. Its name depends on `out`, so a rerun clears what a killed stage left."""
    folder = store("tables", fingerprint(str(out.resolve())))
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _fit_folder(run_folder: Path, fold: int | None) -> Path:
    return run_folder if fold is None else run_folder / f"fold_{fold}"


def warm_up(data: TaskData, runs: list[Run], out: Path) -> None:
    with _tables_dir(out) as tables_dir:
        jobs = {}
        for run in runs:
            for fold in run.fits(data.outline):
                folder = _fit_folder(out / run.warm_up_folder, fold)
                jobs[folder] = Job(data, run, tables_dir, predicts=False, fold=fold)
        complete(jobs)


def train(data: TaskData, runs: list[Run], warm_ups_dir: Path, out: Path) -> pd.DataFrame:
    """Trains the runs that are not in the store yet, prints their notes and returns RUNS."""
    trained = [run for run in runs if not run.why_left_out]
    with _tables_dir(out) as tables_dir:
        jobs = [list(_jobs_of(data, run, tables_dir, warm_ups_dir)) for run in trained]
        complete_in_store(chain.from_iterable(jobs))
    for run, fits in zip(trained, jobs, strict=True):
        _write_run(data, run, {job.fold: job.result_dir for job in fits}, out / run.folder)
    table = RUNS.of(_row_of(run, out) for run in runs)
    for title, note in table[["title", "note"]].dropna().drop_duplicates().to_numpy():
        print(f"{title}: {note}")
    return table


def _jobs_of(data: TaskData, run: Run, tables_dir: Path, warm_ups_dir: Path) -> Iterator[Job]:
    for fold in run.fits(data.outline):
        warm_up_file = None
        if run.method.method_class.needs_warm_up:
            warm_up_dir = _fit_folder(warm_ups_dir.absolute() / run.warm_up_folder, fold)
            warm_up_file = warm_up_dir / MODEL_FILE
        yield Job(data, run, tables_dir, warm_up_file, fold=fold)


def _write_run(data: TaskData, run: Run, results: dict[int | None, Path], folder: Path) -> None:
    """Writes the same files whether or not the task is cross-validated.

    `results` has the folder in the store of each fit, by fold.
    """
    left_out = None if run.keeps_model else shutil.ignore_patterns(MODEL_FILE)
    # With no final fit, the logs are those of the first fold.
    shutil.copytree(results.get(None) or results[0], folder, ignore=left_out, dirs_exist_ok=True)
    if folds := [results[fold] for fold in range(data.outline.folds)]:
        pool_predictions(folds, folder)
    name_predictions(data, run.regime, folder)


def name_predictions(data: TaskData, regime: str, folder: Path) -> None:
    """A run in the store holds no names, so that renaming clips does not repeat training."""
    stored = PREDICTIONS.read(folder / PREDICTIONS_FILE)
    named = named_predictions(stored, data.split[data.split["regime"] == regime], data.antonyms)
    named = named.join(stored[["scores", "shuffled"]])
    PREDICTIONS.write(named, folder / PREDICTIONS_FILE)


def _row_of(run: Run, out: Path) -> dict[str, Any]:
    row = {
        "regime": run.regime,
        "method": run.name,
        "seed": run.seed,
        "title": run.method.method_class.title,
        "setting": run.setting,
        "value": run.value,
    }
    if run.why_left_out:
        return row | {"note": f"Left out, since {run.why_left_out}."}
    note_file = out / run.folder / NOTE_FILE
    return row | {
        "folder": run.folder.as_posix(),
        "note": note_file.read_text("utf-8") if note_file.exists() else None,
        # With this, DVC sees new weights.
        "sha256": file_sha256(out / run.folder / MODEL_FILE) if run.keeps_model else None,
    }


def score_checkpoint(data: TaskData, path: Path, regime: str, out: Path) -> pd.DataFrame:
    """Scores a checkpoint of the authors' code as one more run, and returns its row of RUNS."""
    widths = data.outline.widths
    model = load_authors_model(path, data.vocabulary, widths)
    folder = run_folder(regime, "checkpoint", seed=0)
    with _tables_dir(out) as tables_dir:
        clips = data.features.laid_out(tuple(widths), None, model.layout, tables_dir)
        score = partial(score_adverbs, model, clips)
        write_predictions(score, data.predicted_rows(regime), len(data.features), 0, out / folder)
    name_predictions(data, regime, out / folder)
    row = {"regime": regime, "method": "checkpoint", "seed": 0, "title": "Given checkpoint"}
    return RUNS.of([row | {"folder": folder.as_posix()}])
