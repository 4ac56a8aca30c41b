"""Turns a task's runs into jobs, and gives each its folder from the store."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from pipeline.compute.processes import complete
from pipeline.config.params import Learning, Model, Phase, Train, Warmup
from pipeline.learning.data.task import TaskData
from pipeline.learning.jobs import Job, MethodJob, ProbeJob, WarmUpJob
from pipeline.learning.methods import find_method
from pipeline.learning.methods.base import MethodSettings
from pipeline.learning.methods.linear_probe import LinearProbe
from pipeline.learning.models.checkpoints import MODEL_FILE, load_authors_model
from pipeline.learning.outputs import name_predictions, write_predictions
from pipeline.learning.plan import Run
from pipeline.learning.trainer import score_adverbs
from pipeline.storage.files import file_sha256, fingerprint, store
from pipeline.storage.schemas import RUNS


def _folder(run: Run, name: str) -> Path:
    return Path(run.regime.replace("%", "_percent"), name, f"seed_{run.seed}")


def _warmup_folder(run: Run) -> Path:
    return _folder(run, "+".join(run.streams))


@contextmanager
def _tables(out: Path) -> Iterator[Path]:
    """Named for the stage's output, so that its next try clears what a kill has left."""
    folder = store("tables", fingerprint(str(out.resolve())))
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@dataclass(frozen=True)
class Runner:
    data: TaskData
    learning: Learning

    def warm_up(self, runs: list[Run], model: Model, phase: Warmup, out: Path) -> None:
        with _tables(out) as tables:
            job = partial(WarmUpJob, self.data, self.learning)
            complete({out / _warmup_folder(run): job(run, tables, model, phase) for run in runs})

    def _job(self, run: Run, schedules: Train, warmups: Path, tables: Path) -> Job:
        kind = find_method(run.method)
        shared = Phase(epochs=schedules.epochs, learning_rate=schedules.learning_rate)
        own = getattr(schedules, kind.section) if kind.section else shared
        if issubclass(kind, LinearProbe):
            return ProbeJob(self.data, self.learning, run, tables, kind, own)  # type: ignore[arg-type]
        start = warmups.absolute() / _warmup_folder(run) / MODEL_FILE
        return MethodJob(self.data, self.learning, run, tables, kind, own, start)

    def _name_predictions(self, regime: str, folder: Path) -> None:
        name_predictions(self.data.held_out(regime), self.data.vocabulary, folder)

    def train(self, runs: list[Run], schedules: Train, warmups: Path, out: Path) -> pd.DataFrame:
        """Trains each run on from its warm-up, and returns a RUNS table."""
        with _tables(out) as tables:
            complete(
                {
                    out / _folder(run, run.name): self._job(run, schedules, warmups, tables)
                    for run in runs
                    if not run.left_out
                }
            )
        rows = []
        for run in runs:
            row = asdict(run) | {"method": run.name, "title": find_method(run.method).title}
            if run.left_out:
                row["note"] = f"Left out, since {run.left_out}."
            else:
                row["folder"] = _folder(run, run.name).as_posix()
                self._name_predictions(run.regime, out / row["folder"])
                row["sha256"] = file_sha256(out / row["folder"] / MODEL_FILE)  # For DVC to see.
                note = out / row["folder"] / "note.txt"
                row["note"] = note.read_text() if note.exists() else None
            rows.append(row)
        return RUNS.of(rows)

    def score_checkpoint(self, path: Path, regime: str, out: Path) -> pd.DataFrame:
        """Scores a checkpoint of the authors' code as if it were one more run."""
        features, streams = self.data.features, tuple(self.data.manifest.streams)
        run = Run(regime, "checkpoint", 0, streams, MethodSettings(0), None)
        model = load_authors_model(path, self.data.vocabulary, features.widths(streams))
        folder = _folder(run, run.method)
        with _tables(out) as tables:
            clips = features.laid_out(streams, None, model.layout, tables)
            score = partial(score_adverbs, model, clips)
            write_predictions(score, self.data.regimes[regime], features.clips, 0, out / folder)
        self._name_predictions(regime, out / folder)
        return RUNS.of([asdict(run) | {"title": "Given checkpoint", "folder": folder.as_posix()}])
