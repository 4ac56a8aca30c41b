"""Which runs a task has: its regimes, methods and seeds, then its ablations and the sweep.

A plan needs only the params and a few counts, so it can be made before there are any features.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from pipeline.config.params import (
    Ablations,
    Learning,
    Model,
    Params,
    Phase,
    PseudoLabels,
    Task,
    Train,
    Warmup,
)
from pipeline.learning.data.features import Streams
from pipeline.learning.data.task import RowCounts, TaskOutline
from pipeline.learning.methods import ConfiguredMethod, methods_of
from pipeline.learning.methods.base import SharedSettings
from pipeline.learning.trainer import Schedule

ABLATED_METHOD = "pseudo_adverbs"
# On one core, from `python -m benchmarks training`.
SECONDS_PER_STEP = 3e-3
SECONDS_PER_ROW_AND_CHANNEL = 3e-8
Sweep = Mapping[str, Sequence[float]]  # The values of some of the shared settings.


def run_folder(regime: str, name: str, seed: int) -> Path:
    """Relative to the output folder of its stage."""
    return Path(regime.replace("%", "_percent"), name, f"seed_{seed}")


def shared_settings(
    learning: Learning, pseudo_labels: PseudoLabels, sweep: Sweep
) -> SharedSettings:
    """All the shared settings. A swept one has its first value."""
    firsts: dict[str, Any] = {setting: values[0] for setting, values in sweep.items()}
    return SharedSettings(learning.margin, **firsts, **pseudo_labels.model_dump())


@dataclass(frozen=True)
class Run:
    regime: str
    method: ConfiguredMethod
    seed: int
    streams: Streams
    shared: SharedSettings
    schedule: Schedule
    action_only_ratio: float | None
    shuffle_features: bool
    setting: str | None = None  # The setting that an ablation changes, or "sweep".
    value: str | None = None  # The value that it gets.
    why_left_out: str | None = None

    @property
    def name(self) -> str:
        if self.setting:
            return f"{self.method.name}.{self.setting}={self.value}"
        return self.method.name

    @property
    def folder(self) -> Path:
        return run_folder(self.regime, self.name, self.seed)

    @property
    def warm_up_folder(self) -> Path:
        return run_folder(self.regime, "+".join(self.streams), self.seed)

    def rough_seconds(self, outline: TaskOutline) -> float:
        """On one core."""
        rows, action_only = outline.rows[self.regime]
        steps = math.ceil(rows / self.schedule.batch_size)
        if self.method.method_class.needs_action_only:
            rows += round(self.action_only_ratio * rows) if self.action_only_ratio else action_only
        channels = sum(outline.widths[stream] for stream in self.streams)
        epoch_seconds = SECONDS_PER_STEP * steps + SECONDS_PER_ROW_AND_CHANNEL * rows * channels
        return self.schedule.epochs * epoch_seconds


@dataclass(frozen=True)
class Planner:
    task: Task
    outline: TaskOutline
    learning: Learning
    views_alone: bool  # Whether a method with views reads only the stream that has them.

    def warm_ups(self, model: Model, warmup: Warmup) -> list[Run]:
        """The runs of the `warmup` stage: one for each start that any method could need."""
        starts = [(regime, tuple(self.outline.widths)) for regime in self.outline.rows]
        starts += [
            (regime, self._streams_for_views)
            for regime, counts in self.outline.rows.items()
            if counts.action_only
        ]
        if ablations := self.task.ablations:
            starts += [(ablations.regime, tuple(streams)) for streams in ablations.streams or ()]
        name = "action_only_warmup" if warmup.action_only else "warmup"
        method = ConfiguredMethod(name, warmup.model_dump() | {"model": model.model_dump()})
        shared = SharedSettings(self.learning.margin)
        return [
            replace(self._first_run(regime, method, warmup, shared), streams=streams, seed=seed)
            for regime, streams in dict.fromkeys(starts)
            for seed in self.learning.seeds
        ]

    def fixed_runs(self, train: Train, tau: float, delay_epochs: int) -> list[Run]:
        """The runs of the `train` stage."""
        methods = [method for method in methods_of(self.task, train) if not method.is_adaptive]
        return self.runs(methods, train, SharedSettings(self.learning.margin, delay_epochs, tau))

    def adaptive_runs(self, train: Train, pseudo_labels: PseudoLabels, sweep: Sweep) -> list[Run]:
        """The runs of the `train_adaptive` stage. `sweep` has `smoothing`, `tau` and `k`."""
        methods = [method for method in methods_of(self.task, train) if method.is_adaptive]
        shared = shared_settings(self.learning, pseudo_labels, sweep)
        return self.runs(methods, train, shared, sweep)

    def runs(
        self,
        methods: list[ConfiguredMethod],
        phase: Phase,
        shared: SharedSettings,
        sweep: Sweep | None = None,
    ) -> list[Run]:
        runs = []
        ablations = self.task.ablations
        for regime, method in product(self.outline.rows, methods):
            method_class = method.method_class
            if method_class.needs_action_only and not self.outline.rows[regime].action_only:
                continue  # It would only repeat the supervised method.
            run = self._first_run(regime, method, phase, shared)
            variants = [run]
            if method.name == ABLATED_METHOD:
                if ablations and ablations.regime == regime:
                    variants += _ablated(run, ablations)
                variants += _swept(run, sweep or {})
            seeds = self.learning.seeds if method_class.is_random else self.learning.seeds[:1]
            runs += [replace(variant, seed=seed) for variant in variants for seed in seeds]
        return runs

    @property
    def _streams_for_views(self) -> Streams:
        stream = self.outline.viewed_stream
        return (stream,) if stream and self.views_alone else tuple(self.outline.widths)

    def _first_run(
        self, regime: str, method: ConfiguredMethod, phase: Phase, shared: SharedSettings
    ) -> Run:
        learning = self.learning
        method_class = method.method_class
        default = Schedule(
            phase.epochs, phase.learning_rate, learning.batch_size, learning.weight_decay
        )
        return Run(
            regime=regime,
            method=method,
            seed=learning.seeds[0],
            streams=self._streams_for_views if method_class.views else tuple(self.outline.widths),
            shared=shared.only(method_class.reads),
            schedule=method_class.schedule(method.settings, default),
            action_only_ratio=self.task.action_only_ratio,
            shuffle_features=learning.shuffle_features,
            why_left_out=self.outline.why_no_views if method_class.views else None,
        )


def _ablated(run: Run, ablations: Ablations) -> Iterator[Run]:
    for setting, values in ablations.model_dump(exclude={"regime"}, exclude_none=True).items():
        for value in values:
            if setting == "streams":
                yield replace(run, streams=tuple(value), setting=setting, value="+".join(value))
            elif setting == "ratio":
                yield replace(run, action_only_ratio=value, setting=setting, value=f"{value:g}")
            else:
                yield replace(
                    run,
                    shared=replace(run.shared, **{setting: value}),
                    setting=setting.replace("smoothing", "lambda"),
                    value=value if isinstance(value, str) else f"{value:g}",
                )


def _swept(run: Run, sweep: Sweep) -> Iterator[Run]:
    """Every combination of the settings that have several values."""
    varied = {setting: values for setting, values in sweep.items() if len(values) > 1}
    if not varied:
        return
    for values in product(*varied.values()):
        change: dict[str, Any] = dict(zip(varied, values, strict=True))
        label = ",".join(f"{setting}={value}" for setting, value in change.items())
        yield replace(
            run,
            shared=replace(run.shared, **change),
            setting="sweep",
            value=label.replace("smoothing", "lambda"),
        )


def _expected_rows(task: Task, rows: int) -> dict[str, RowCounts]:
    """A guess at each regime's counts, for a task that has not been split yet."""
    training_rows = round(rows * (1 - getattr(task, "test", 0.2) - task.validation))
    # A task without fractions labels half of its rows, and its bounds label all of them.
    shares = getattr(task, "labelled", [0.5, 1, 1])
    return {
        regime: RowCounts(round(share * training_rows), round((1 - share) * training_rows))
        for regime, share in zip(task.regimes, shares, strict=False)
    }


def estimate_run_seconds(
    params: Params, task: Task, rows: int, widths: dict[str, int]
) -> Iterator[float]:
    """Yields the rough core-seconds of each run of a task, in all three training stages.

    `rows` counts the rows of the task's datasets, and `widths` the channels of each stream.
    """
    viewed = params.views.stream
    why_no_views = None if viewed else "views.stream is null"
    outline = TaskOutline(_expected_rows(task, rows), widths, viewed, why_no_views)
    planner = Planner(task, outline, params.learning, params.views.alone)
    sweep: Sweep = {"smoothing": params.smoothing, "tau": params.tau, "k": params.k}
    runs = planner.warm_ups(params.model, params.warmup)
    runs += planner.fixed_runs(params.train, params.tau[0], params.pseudo_labels.delay_epochs)
    runs += planner.adaptive_runs(params.train, params.pseudo_labels, sweep)
    # A variant that changes nothing shares its result with the run that it varies.
    distinct = {
        (run.regime, run.method.name, run.seed, run.streams, run.shared, run.action_only_ratio): run
        for run in runs
        if not run.why_left_out
    }
    for run in distinct.values():
        yield run.rough_seconds(outline)
