"""The runs of a task, over regimes, methods and seeds. Each is kept in the store when done."""

import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from itertools import product
from pathlib import Path

import polars as pl
import torch

from pipeline.device import best_device
from pipeline.files import atomic, file_sha256, fingerprint, store, write_text
from pipeline.learning.checkpoints import load_model, save_model
from pipeline.learning.data import Clips, TaskData
from pipeline.learning.embedding import ActionModifiers
from pipeline.learning.inputs import fit_action_vectors
from pipeline.learning.methods import find_method
from pipeline.learning.methods.base import Method, MethodSettings
from pipeline.learning.methods.warmup import WarmUp
from pipeline.learning.trainer import fit, score_adverbs
from pipeline.params import Learning, Model, Phase, Train, Warmup
from pipeline.tables import HISTORY, PREDICTIONS, PSEUDO_LABELS, RUNS

MODEL_FILE = "model.safetensors"


@cache
def _code_fingerprint() -> str:
    """Runs take minutes, not days, so any edit to this package may redo them."""
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return fingerprint([file_sha256(path) for path in sources], torch.__version__)


def _run_folder(regime: str, method: str, seed: int) -> Path:
    return Path(regime.replace("%", "_percent"), method, f"seed_{seed}")


@dataclass(frozen=True)
class Runner:
    data: TaskData
    learning: Learning
    action_only_ratio: float | None

    def warm_up(self, model_settings: Model, phase: Warmup, out: Path) -> None:
        def run(regime: str, seed: int, folder: Path) -> None:
            torch.manual_seed(seed)
            model = ActionModifiers(self.data.vocabulary, self.data.streams, model_settings)
            model.action_vectors = fit_action_vectors(
                self.data.action_vectors, model_settings.width, model.layout.standardise
            )
            model.layout.measure(
                self._clips(seed).seconds_of(self.data.regimes[regime]["labelled"])
            )
            method = WarmUp(model, MethodSettings(self.learning.margin), phase.action_only)
            self._fit(method, self._laid_out(model, seed), regime, seed, phase, folder)

        for regime, seed in product(self.data.regimes, self.learning.seeds):
            inputs = [model_settings.model_dump(), phase.model_dump()]
            self._cached(run, regime, seed, inputs, out / _run_folder(regime, "warmup", seed))

    def train(
        self, methods: list[str], settings: MethodSettings, phase: Train, warmups: Path, out: Path
    ) -> pl.DataFrame:
        """Trains each method on from the warm-ups, and returns a RUNS table."""

        def run(name: str, start: Path, regime: str, seed: int, folder: Path) -> None:
            model = load_model(start)
            clips = self._laid_out(model, seed)
            method = find_method(name)(model, settings)
            self._fit(method, clips, regime, seed, phase, folder)
            self._write_predictions(model, clips, regime, seed, folder)
            _write_pseudo_labels(method, folder)
            write_text(folder / "note.txt", method.note or "")

        runs = []
        for regime, name, seed in product(self.data.regimes, methods, self.learning.seeds):
            start = warmups / _run_folder(regime, "warmup", seed) / MODEL_FILE
            inputs = [name, asdict(settings), phase.epochs, phase.learning_rate, file_sha256(start)]
            folder = _run_folder(regime, name, seed)
            self._cached(partial(run, name, start), regime, seed, inputs, out / folder)
            note = (out / folder / "note.txt").read_text() or None
            runs.append((regime, name, seed, find_method(name).title, folder.as_posix(), note))
        return RUNS.of(runs)

    def _cached(
        self,
        run: Callable[[str, int, Path], None],
        regime: str,
        seed: int,
        inputs: object,
        out: Path,
    ) -> None:
        key = fingerprint(
            _code_fingerprint(),
            best_device().type,
            self.data.sha256,
            [asdict(self.data.vocabulary), list(self.data.streams.items())],
            {role: rows.listed() for role, rows in self.data.regimes[regime].items()},
            self.learning.model_dump(exclude={"seeds"}),
            [self.action_only_ratio, seed, inputs],
        )
        stored = store("runs") / key
        if not stored.exists():
            with atomic(stored) as folder:
                run(regime, seed, folder)
        shutil.copytree(stored, out, dirs_exist_ok=True)

    def _clips(self, seed: int) -> Clips:
        return self.data.clips.shuffled(seed) if self.learning.shuffle_features else self.data.clips

    def _laid_out(self, model: ActionModifiers, seed: int) -> Clips:
        """Moves the model to the device, and gives it the features as its heads read them."""
        clips, device = self._clips(seed), best_device()
        return replace(clips, seconds=model.to(device).layout(clips.seconds.to(device)))

    def _fit(
        self, method: Method, clips: Clips, regime: str, seed: int, phase: Phase, folder: Path
    ) -> None:
        history = fit(
            method,
            clips,
            self.data.regimes[regime],
            phase=phase,
            learning=self.learning,
            action_only_ratio=self.action_only_ratio,
            seed=seed,
            title=f"{method.title}, {regime}, seed {seed}",
        )
        HISTORY.write(HISTORY.of(history), folder / "history.parquet")
        save_model(method.model, folder / MODEL_FILE)

    def _write_predictions(
        self, model: ActionModifiers, clips: Clips, regime: str, seed: int, folder: Path
    ) -> None:
        tables = []
        for role in ("validation", "test"):
            rows = self.data.regimes[regime][role]
            scores = {
                "scores": score_adverbs(model, clips, rows).numpy(),
                "shuffled": score_adverbs(model, clips.shuffled(seed + 1), rows).numpy(),
            }
            tables.append(pl.DataFrame(scores).with_columns(role=pl.lit(role)))
        PREDICTIONS.write(pl.concat(tables), folder / "predictions.parquet")


def _write_pseudo_labels(method: Method, folder: Path) -> None:
    rows = []
    if method.tally is not None and method.thresholds is not None:
        counts = method.tally.proposed.long().tolist(), method.tally.accepted.long().tolist()
        adverbs = method.model.vocabulary.adverbs
        rows = list(zip(adverbs, *counts, method.thresholds.tolist(), strict=True))
    PSEUDO_LABELS.write(PSEUDO_LABELS.of(rows), folder / "pseudo_labels.parquet")
