"""Training and scoring at the size of VATEX Adverbs at 5%, with the paper's settings."""

import mmap
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median

import torch

from benchmarks.measure import Cost, cost_of
from benchmarks.plain_training import PlainTraining
from benchmarks.random_task import read_task, write_task
from benchmarks.result import Result
from benchmarks.train_once import LEARNING, LEARNING_RATE, MODEL, REGIME, SETTINGS, STREAMS
from pipeline.compute.allocator import keep_freed_memory
from pipeline.compute.tensor_threads import using_cores
from pipeline.compute.threads import cores
from pipeline.config.params import Train
from pipeline.learning.data.batch import Batch
from pipeline.learning.data.clips import Clips, Rows
from pipeline.learning.data.task import TaskData
from pipeline.learning.methods import METHODS
from pipeline.learning.methods.base import MethodSettings, Objective, Start
from pipeline.learning.methods.linear_probe import LinearProbe
from pipeline.learning.models.embedding import ActionModifiers
from pipeline.learning.trainer import fit, score_adverbs
from pipeline.storage.files import store

TRAIN = Train(methods=list(METHODS), epochs=800, learning_rate=LEARNING_RATE)
LAMBDAS, SWEEP_EPOCHS = [0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5], 30


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _typical_seconds(work: Callable[[], object], times: int) -> float:
    work()
    return median(_seconds(work) for _ in range(times))


def _model(data: TaskData) -> ActionModifiers:
    model = ActionModifiers(data.vocabulary, data.features.widths(STREAMS), MODEL)
    model.action_vectors = data.words(data.vocabulary.actions)
    return model


@dataclass(frozen=True)
class _Uncached(Clips):
    """As if memory had no room for any of the table: each step starts with all of it on disk."""

    descriptor: int = -1

    def batch(self, rows: Rows) -> Batch:
        if self.file and rows.adverb[0] >= 0:
            self.file.madvise(mmap.MADV_DONTNEED)
            os.posix_fadvise(self.descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        return super().batch(rows)


def _epoch_seconds(
    data: TaskData, tables: Path, name: str, epochs: int, adapt: Callable[[Clips], Clips] = replace
) -> float:
    """The median over that many epochs, after one that is not timed."""
    kind, rows = METHODS[name], data.regimes[REGIME]
    assert issubclass(kind, Objective)
    own = getattr(TRAIN, kind.section) if kind.section else TRAIN
    settings = MethodSettings(1, **{key: getattr(SETTINGS, key) for key in kind.reads})
    method = kind.starting(Start(_model(data), data.words, rows["labelled"], own), settings)
    views = {
        view: adapt(data.features.laid_out(STREAMS, view, method.model.layout, tables))
        for view in (None, *kind.views)
    }
    starts, start_epoch = [], method.start_epoch

    def timed_start(epoch: int) -> bool:
        starts.append(time.perf_counter())
        return start_epoch(epoch)

    method.start_epoch = timed_start  # type: ignore[method-assign]
    batch_size = getattr(own, "batch_size", LEARNING.batch_size)
    with using_cores(cores()):
        fit(
            method,
            views,
            rows,
            phase=own.model_copy(update={"epochs": epochs + 1}),
            learning=LEARNING.model_copy(update={"batch_size": batch_size}),
            action_only_ratio=None,
            seed=0,
            title=kind.title,
            progress_file=tables / f"{time.monotonic()}.progress",
        )
    return median(end - start for start, end in pairwise([*starts[1:], time.perf_counter()]))


def _plain_and_scoring(data: TaskData, tables: Path) -> tuple[float, float, float]:
    """The baseline's epoch, its scoring and ours."""
    model, rows = _model(data), data.regimes[REGIME]
    clips = data.features.laid_out(STREAMS, None, model.layout, tables)
    plain = PlainTraining(model, clips, SETTINGS)
    adam = torch.optim.Adam(model.parameters(), LEARNING_RATE, weight_decay=5e-5, fused=True)
    epoch = _typical_seconds(partial(plain.epoch, rows, LEARNING.batch_size, adam), 3)
    scoring = _typical_seconds(partial(plain.scores, rows["test"]), 3)
    with using_cores(cores()):
        return (
            epoch,
            scoring,
            _typical_seconds(partial(score_adverbs, model, clips, rows["test"]), 5),
        )


def _other_methods(data: TaskData, tables: Path) -> Iterator[dict[str, object]]:
    for name, kind in METHODS.items():
        own = getattr(TRAIN, kind.section) if kind.section else TRAIN
        if issubclass(kind, LinearProbe):
            probe = kind(data.vocabulary, data.features.widths(STREAMS), own)  # type: ignore[arg-type]
            with using_cores(cores()):
                seconds = _seconds(
                    partial(probe.fit, data.features.means(STREAMS), data.regimes[REGIME])
                )
            yield {"Case": kind.title, "Whole run, s": seconds}
        elif name != "pseudo_adverbs":
            seconds = _epoch_seconds(data, tables, name, epochs=5)
            yield {
                "Case": kind.title,
                "Ours, ms": 1e3 * seconds,
                "Whole run, s": own.epochs * seconds,
            }


def _process(task: Path, epochs: int, lambdas: list[float]) -> Cost:
    with tempfile.TemporaryDirectory(dir=task) as empty_store:
        return cost_of("benchmarks.train_once", task, epochs, *lambdas, store=Path(empty_store))


def _larger(folder: Path) -> Iterator[dict[str, object]]:
    for title, options in {
        "ActivityNet's lengths": (1, True),
        "Ten times the rows": (10, False),
    }.items():
        write_task(folder, *options)
        (tables := folder / "tables").mkdir()
        epoch = partial(_epoch_seconds, read_task(folder), tables, "pseudo_adverbs")
        yield {"Case": title, "Ours, ms": 1e3 * epoch(epochs=2)}
        (table,) = (path for path in tables.iterdir() if not path.suffix)
        with table.open("rb") as file:
            os.fsync(file)
            cold = epoch(1, lambda clips: _Uncached(**vars(clips), descriptor=file.fileno()))
        yield {"Case": "... all read from disk", "Ours, ms": 1e3 * cold}
        shutil.rmtree(folder)


def run() -> Result:
    keep_freed_memory()  # As training does. The baseline gains from it too.
    with tempfile.TemporaryDirectory(dir=store("benchmarks")) as scratch:
        write_task(task := Path(scratch, "task"), views=True)
        data, tables = read_task(task), Path(scratch)
        ours = _epoch_seconds(data, tables, "pseudo_adverbs", epochs=12)
        plain, plain_scoring, scoring = _plain_and_scoring(data, tables)
        others = list(_other_methods(data, tables))

        # Each is also run for two epochs, to tell the cost of starting from that of training.
        alone = [_process(task, SWEEP_EPOCHS, [value]) for value in LAMBDAS]
        separate, together = (
            sum(cost.seconds for cost in alone),
            _process(task, SWEEP_EPOCHS, LAMBDAS),
        )
        started_alone, started_together = _process(task, 2, [0]), _process(task, 2, LAMBDAS)
        epoch_separate = (separate - len(LAMBDAS) * started_alone.seconds) / (SWEEP_EPOCHS - 2)
        epoch_together = (together.seconds - started_together.seconds) / (SWEEP_EPOCHS - 2)
        larger = list(_larger(Path(scratch, "larger")))

    cases = {
        "epoch": (plain, ours),
        "scoring": (plain_scoring, scoring),
        "sweep": (epoch_separate, epoch_together),
        f"sweep_of_{SWEEP_EPOCHS}_epochs": (separate, together.seconds),
    }
    rows: list[dict[str, object]] = [
        {
            "Case": case,
            "Baseline, ms": 1e3 * theirs,
            "Ours, ms": 1e3 * own,
            "Times faster": theirs / own,
        }
        for case, (theirs, own) in cases.items()
    ]
    rows[0]["Whole run, s"] = TRAIN.epochs * ours
    return Result(
        rows + others + larger,
        {case: round(theirs / own, 2) for case, (theirs, own) in cases.items()},
        {
            "peak_gb": round(max(cost.peak_gb for cost in alone), 2),
            "sweep_peak_gb": round(together.peak_gb, 2),
        },
    )
