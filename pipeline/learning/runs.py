"""Carries out a task's runs. Each is kept in the store when done, and its progress until then."""

import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import cast

import polars as pl
import torch

from pipeline.device import best_device
from pipeline.files import atomic, file_sha256, fingerprint, store, write_text
from pipeline.learning.attention import VideoModel
from pipeline.learning.checkpoints import load_authors_model, load_model, save_model
from pipeline.learning.data import Clips, TaskData
from pipeline.learning.embedding import ActionModifiers
from pipeline.learning.inputs import fit_action_vectors
from pipeline.learning.methods import find_method
from pipeline.learning.methods.base import MethodSettings, Objective, Start
from pipeline.learning.methods.linear_probe import LinearProbe
from pipeline.learning.methods.warmup import WarmUp
from pipeline.learning.outputs import write_predictions, write_pseudo_labels
from pipeline.learning.plan import Run
from pipeline.learning.trainer import fit, score_adverbs
from pipeline.params import Learning, Model, OwnSchedule, Phase, ProbeSettings, Train, Warmup
from pipeline.tables import HISTORY, RUNS

MODEL_FILE = "model.safetensors"


@cache
def _code_fingerprint() -> str:
    """Runs take minutes, not days, so any edit to this package may redo them."""
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return fingerprint([file_sha256(path) for path in sources], torch.__version__)


def _folder(run: Run, name: str) -> Path:
    return Path(run.regime.replace("%", "_percent"), name, f"seed_{run.seed}")


def _progress_file(folder: Path) -> Path:
    """A run's folder has the run's key for a name, even while it is partial."""
    return store("runs") / f"{folder.name}.progress"


def _warmup_folder(run: Run) -> Path:
    return _folder(run, "+".join(run.streams))


@dataclass(frozen=True)
class Runner:
    data: TaskData
    learning: Learning

    def warm_up(self, run: Run, model_settings: Model, phase: Warmup, out: Path) -> None:
        def work(folder: Path) -> None:
            torch.manual_seed(run.seed)
            widths = self.data.widths(run.streams)
            model = ActionModifiers(self.data.vocabulary, widths, model_settings)
            model.action_vectors = fit_action_vectors(
                self.data.action_vectors, model_settings.width, model.layout.standardise
            )
            if model.layout.standardise:
                labelled = self.data.regimes[run.regime]["labelled"]
                model.layout.measure(self._clips(run).seconds_of(labelled))
            self._fit(WarmUp(model, run.settings, phase.action_only), run, phase, folder)

        inputs = [model_settings.model_dump(), phase.model_dump()]
        self._cached(work, run, (), inputs, out / _warmup_folder(run))

    def train(self, runs: list[Run], schedules: Train, warmups: Path, out: Path) -> pl.DataFrame:
        """Trains each run on from its warm-up, and returns a RUNS table."""
        rows = []
        for run in runs:
            method, folder = find_method(run.method), _folder(run, run.name)
            row = asdict(run) | {"method": run.name, "title": method.title}
            if run.left_out:
                rows.append(row | {"note": f"Left out, since {run.left_out}."})
                continue
            if issubclass(method, LinearProbe):
                own = getattr(schedules, method.section)
                work = partial(self._probe, method, own, run)
                self._cached(work, run, (), own.model_dump(), out / folder)
            else:
                start = warmups / _warmup_folder(run) / MODEL_FILE
                shared = Phase(epochs=schedules.epochs, learning_rate=schedules.learning_rate)
                phase = getattr(schedules, method.section) if method.section else shared
                inputs = [phase.model_dump(), file_sha256(start)]
                work = partial(self._continue, method, run, start, phase)
                self._cached(work, run, method.views, inputs, out / folder)
            note = out / folder / "note.txt"
            rows.append(
                row
                | {"folder": folder.as_posix(), "note": note.read_text() if note.exists() else None}
            )
        return RUNS.of(rows)

    def score_checkpoint(self, path: Path, regime: str, out: Path) -> pl.DataFrame:
        """Scores a checkpoint of the authors' code as if it were one more run."""
        run = Run(
            regime, "checkpoint", 0, tuple(self.data.manifest.streams), MethodSettings(0), None
        )
        model = load_authors_model(path, self.data.vocabulary, self.data.widths(run.streams))
        folder, clips = _folder(run, run.method), self._laid_out(model, run)
        write_predictions(
            partial(score_adverbs, model), clips, self.data.regimes[regime], 0, out / folder
        )
        return RUNS.of([asdict(run) | {"title": "Given checkpoint", "folder": folder.as_posix()}])

    def _continue(
        self, kind: type[Objective], run: Run, start: Path, phase: Phase, folder: Path
    ) -> None:
        warm = cast(ActionModifiers, load_model(start).to(best_device()))
        labelled = self.data.regimes[run.regime]["labelled"]
        torch.manual_seed(run.seed)
        method = kind.starting(Start(warm, self.data.words, labelled, phase), run.settings)
        clips = self._fit(method, run, phase, folder)
        score = partial(score_adverbs, method.model)
        write_predictions(score, clips, self.data.regimes[run.regime], run.seed, folder)
        write_pseudo_labels(method, folder)
        if method.note:
            write_text(folder / "note.txt", method.note)

    def _probe(self, kind: type[LinearProbe], own: ProbeSettings, run: Run, folder: Path) -> None:
        clips, rows = self._clips(run), self.data.regimes[run.regime]
        probe = kind(self.data.vocabulary, list(self.data.widths(run.streams).values()), own)
        probe.fit(clips, rows)
        write_predictions(probe.score_adverbs, clips, rows, run.seed, folder)
        probe.save(folder / MODEL_FILE)

    def _fit(self, method: Objective, run: Run, phase: Phase, folder: Path) -> Clips:
        views = {view: self._laid_out(method.model, run, view) for view in (None, *method.views)}
        variant = f" with {run.setting} {run.value}" if run.setting else ""
        own = {"batch_size": phase.batch_size} if isinstance(phase, OwnSchedule) else {}
        history = fit(
            method,
            views,
            self.data.regimes[run.regime],
            phase=phase,
            learning=self.learning.model_copy(update=own),
            action_only_ratio=run.action_only_ratio,
            seed=run.seed,
            title=f"{method.title}{variant}, {run.regime}, seed {run.seed}",
            progress_file=_progress_file(folder),
        )
        HISTORY.write(HISTORY.of(history), folder / "history.parquet")
        save_model(method.model, folder / MODEL_FILE)
        return views[None]

    def _cached(
        self,
        work: Callable[[Path], None],
        run: Run,
        views: tuple[str, ...],
        inputs: object,
        out: Path,
    ) -> None:
        key = fingerprint(
            [_code_fingerprint(), best_device().type],
            self.data.identity(run.regime, run.streams, views),
            self.learning.model_dump(exclude={"seeds"}),
            [run.method, run.seed, asdict(run.settings), run.action_only_ratio, inputs],
        )
        stored = store("runs") / key
        if not stored.exists():
            with atomic(stored) as folder:
                work(folder)
        _progress_file(stored).unlink(missing_ok=True)
        shutil.copytree(stored, out, dirs_exist_ok=True)

    def _clips(self, run: Run, view: str | None = None) -> Clips:
        clips = self.data.clips(run.streams, view)
        return clips.shuffled(run.seed) if self.learning.shuffle_features else clips

    def _laid_out(self, model: VideoModel, run: Run, view: str | None = None) -> Clips:
        """Moves the model to the device, and gives it the features as its heads read them."""
        clips, device = self._clips(run, view), best_device()
        return replace(clips, seconds=model.to(device).layout(clips.seconds.to(device)))
