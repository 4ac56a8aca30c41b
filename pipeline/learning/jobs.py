"""The three kinds of run, each a job that any process can carry out into the store."""

import math
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import cast

import torch

from pipeline.compute.device import best_device
from pipeline.compute.jobs import TRAINING_CODE, StoredWork, code_fingerprint
from pipeline.config.params import Learning, Model, OwnSchedule, Phase, ProbeSettings, Warmup
from pipeline.learning.data.clips import Clips, Rows
from pipeline.learning.data.task import TaskData
from pipeline.learning.methods.base import Objective, Start
from pipeline.learning.methods.linear_probe import LinearProbe
from pipeline.learning.methods.warmup import WarmUp
from pipeline.learning.models.checkpoints import MODEL_FILE, load_model, save_model
from pipeline.learning.models.embedding import ActionModifiers
from pipeline.learning.models.inputs import fit_action_vectors
from pipeline.learning.outputs import write_predictions, write_pseudo_labels
from pipeline.learning.plan import Run
from pipeline.learning.trainer import fit, score_adverbs
from pipeline.storage.files import file_sha256, fingerprint, write_text
from pipeline.storage.schemas import HISTORY

# On one core, from `python -m benchmarks training`.
SECONDS_PER_STEP, SECONDS_PER_ROW_AND_CHANNEL = 3e-3, 3e-8
PROBE_EPOCHS = 20  # Which cost about as much as fitting a probe.


def rough_seconds(steps: float, rows: float, channels: int) -> float:
    return SECONDS_PER_STEP * steps + SECONDS_PER_ROW_AND_CHANNEL * rows * channels


@dataclass(frozen=True)
class Job(StoredWork):
    data: TaskData
    learning: Learning
    run: Run
    tables: Path  # Where the jobs of a stage share their laid-out features.

    @property
    def views(self) -> tuple[str, ...]:
        return ()

    def _settings(self) -> object:
        raise NotImplementedError

    @cached_property
    def key(self) -> str:
        run = self.run
        return fingerprint(
            code_fingerprint(*TRAINING_CODE),
            self.data.identity(run.regime, run.streams, self.views),
            self.learning.model_dump(exclude={"seeds"}),
            [run.method, run.seed, asdict(run.settings), run.action_only_ratio, self._settings()],
        )

    @property
    def _rows(self) -> dict[str, Rows]:
        rows, clips = self.data.regimes[self.run.regime], self.data.features.clips
        if self.learning.shuffle_features:
            return {role: own.shuffled(clips, self.run.seed) for role, own in rows.items()}
        return rows

    @property
    def _widths(self) -> dict[str, int]:
        return self.data.features.widths(self.run.streams)

    def _seconds_for(self, epochs: int, with_action_only: bool) -> float:
        labelled, action_only = (len(self._rows[role]) for role in ("labelled", "action_only"))
        drawn = (self.run.action_only_ratio or action_only / labelled) * labelled
        steps = math.ceil(labelled / self.learning.batch_size)
        rows = labelled + drawn * with_action_only
        return epochs * rough_seconds(steps, rows, sum(self._widths.values()))

    def _fit(self, method: Objective, phase: Phase, folder: Path) -> Clips:
        run, model, device = self.run, method.model, best_device()
        views = {
            view: self.data.features.laid_out(run.streams, view, model.layout, self.tables).on(
                device
            )
            for view in (None, *method.views)
        }
        variant = f" with {run.setting} {run.value}" if run.setting else ""
        own = {"batch_size": phase.batch_size} if isinstance(phase, OwnSchedule) else {}
        history = fit(
            method.to(device),
            views,
            self._rows,
            phase=phase,
            learning=self.learning.model_copy(update=own),
            action_only_ratio=run.action_only_ratio,
            seed=run.seed,
            title=f"{method.title}{variant}, {run.regime}, seed {run.seed}",
            progress_file=self._progress_file,
        )
        HISTORY.write(HISTORY.of(history), folder / "history.parquet")
        save_model(model, folder / MODEL_FILE)
        return views[None]


@dataclass(frozen=True)
class WarmUpJob(Job):
    model: Model
    phase: Warmup

    def _settings(self) -> object:
        return [self.model.model_dump(), self.phase.model_dump()]

    def rough_seconds(self) -> float:
        return self._seconds_for(self.phase.epochs, self.phase.action_only)

    def _work(self, folder: Path) -> None:
        torch.manual_seed(self.run.seed)
        model = ActionModifiers(self.data.vocabulary, self._widths, self.model)
        vectors = self.data.words(self.data.vocabulary.actions)
        model.action_vectors = fit_action_vectors(
            vectors, self.model.width, model.layout.standardise
        )
        if model.layout.standardise:
            labelled = self._rows["labelled"].clip.unique()
            model.layout.measure(self.data.features.seconds(self.run.streams, clips=labelled))
        phase = self.phase
        if len(self.data.vocabulary.actions) == 1:  # Only weight decay would move the weights.
            phase = phase.model_copy(update={"epochs": 0})
        self._fit(WarmUp(model, self.run.settings, phase.action_only), phase, folder)


@dataclass(frozen=True)
class MethodJob(Job):
    kind: type[Objective]
    phase: Phase
    start: Path  # The warm-up's model.

    @property
    def views(self) -> tuple[str, ...]:
        return self.kind.views

    def _settings(self) -> object:
        return [self.phase.model_dump(), file_sha256(self.start)]

    def rough_seconds(self) -> float:
        return self._seconds_for(self.phase.epochs, self.kind.uses_action_only)

    def _work(self, folder: Path) -> None:
        warm = cast(ActionModifiers, load_model(self.start))
        torch.manual_seed(self.run.seed)
        start = Start(warm, self.data.words, self._rows["labelled"], self.phase)
        method = self.kind.starting(start, self.run.settings)
        score = partial(score_adverbs, method.model, self._fit(method, self.phase, folder))
        write_predictions(score, self._rows, self.data.features.clips, self.run.seed, folder)
        write_pseudo_labels(method, folder)
        if method.note:
            write_text(folder / "note.txt", method.note)


@dataclass(frozen=True)
class ProbeJob(Job):
    kind: type[LinearProbe]
    own: ProbeSettings

    def _settings(self) -> object:
        return self.own.model_dump()

    def rough_seconds(self) -> float:
        return self._seconds_for(PROBE_EPOCHS, with_action_only=True)

    def _work(self, folder: Path) -> None:
        means = self.data.features.means(self.run.streams)
        method = self.kind(self.data.vocabulary, self._widths, self.own)
        method.fit(means, self._rows)
        write_predictions(
            lambda rows: method.model.scores(means[rows.clip], rows.action),
            self._rows,
            len(means),
            self.run.seed,
            folder,
        )
        save_model(method.model, folder / MODEL_FILE)
