"""Carries out planned runs, and copies each result from the store to its stage's output."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.compute.jobs import complete
from pipeline.learning.checkpoints import load_authors_model
from pipeline.learning.data.task import TaskData
from pipeline.learning.jobs import NOTE_FILE, Job
from pipeline.learning.models.descriptions import MODEL_FILE
from pipeline.learning.plan import Run, run_folder
from pipeline.learning.predictions import name_predictions, write_predictions
from pipeline.learning.trainer import score_adverbs
from pipeline.storage.files import file_sha256, fingerprint, store
from pipeline.storage.schemas import RUNS


@contextmanager
def _tables_dir(out: Path) -> Iterator[Path]:
    """A scratch folder. Its name depends on `out`, so a rerun clears what a killed stage left."""
    folder = store("tables", fingerprint(str(out.resolve())))
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def warm_up(data: TaskData, runs: list[Run], out: Path) -> None:
    with _tables_dir(out) as tables_dir:
        complete(
            {out / run.warm_up_folder: Job(data, run, tables_dir, predicts=False) for run in runs}
        )


def train(data: TaskData, runs: list[Run], warm_ups_dir: Path, out: Path) -> pd.DataFrame:
    """Trains the runs that are not in the store yet, prints their notes and returns RUNS."""
    with _tables_dir(out) as tables_dir:
        jobs = {}
        for run in runs:
            warm_up_file = None
            if run.method.method_class.needs_warm_up:
                warm_up_file = warm_ups_dir.absolute() / run.warm_up_folder / MODEL_FILE
            if not run.why_left_out:
                jobs[out / run.folder] = Job(data, run, tables_dir, warm_up_file)
        complete(jobs)
    for folder, job in jobs.items():
        name_predictions(data.held_out(job.run.regime), data.vocabulary, folder)
    table = RUNS.of(_row_of(run, out) for run in runs)
    for title, note in table[["title", "note"]].dropna().drop_duplicates().to_numpy():
        print(f"{title}: {note}")
    return table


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
        "note": note_file.read_text() if note_file.exists() else None,
        "sha256": file_sha256(out / run.folder / MODEL_FILE),  # So that DVC sees new weights.
    }


def score_checkpoint(data: TaskData, path: Path, regime: str, out: Path) -> pd.DataFrame:
    """Scores a checkpoint of the authors' code as one more run, and returns its row of RUNS."""
    widths = data.outline.widths
    model = load_authors_model(path, data.vocabulary, widths)
    folder = run_folder(regime, "checkpoint", seed=0)
    with _tables_dir(out) as tables_dir:
        clips = data.features.laid_out(tuple(widths), None, model.layout, tables_dir)
        score = partial(score_adverbs, model, clips)
        write_predictions(score, data.regimes[regime], len(data.features), 0, out / folder)
    name_predictions(data.held_out(regime), data.vocabulary, out / folder)
    row = {"regime": regime, "method": "checkpoint", "seed": 0, "title": "Given checkpoint"}
    return RUNS.of([row | {"folder": folder.as_posix()}])
