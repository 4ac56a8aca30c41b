"""Which runs a task has: regimes, methods and seeds, then the ablations and the sweep."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from pipeline.config.params import Ablations, Task
from pipeline.learning.data.task import TaskData
from pipeline.learning.methods import find_method
from pipeline.learning.methods.base import MethodSettings
from pipeline.learning.methods.linear_probe import LinearProbe

ABLATED_METHOD = "pseudo_adverbs"


@dataclass(frozen=True)
class Run:
    regime: str
    method: str
    seed: int
    streams: tuple[str, ...]
    settings: MethodSettings
    action_only_ratio: float | None
    setting: str | None = None  # What an ablation changes,
    value: str | None = None  # and to what.
    left_out: str | None = None  # Why it cannot run.

    @property
    def name(self) -> str:
        return f"{self.method}.{self.setting}={self.value}" if self.setting else self.method


def _streams_with_views(data: TaskData, views_alone: bool) -> tuple[str, ...]:
    viewed = data.manifest.viewed_stream
    return (viewed,) if viewed and views_alone else tuple(data.manifest.streams)


def plan_warmups(
    task: Task, data: TaskData, views_alone: bool
) -> list[tuple[str, tuple[str, ...]]]:
    """The regimes and sets of streams from which runs may start."""
    starts = [(regime, tuple(data.manifest.streams)) for regime in data.regimes]
    starts += [
        (regime, _streams_with_views(data, views_alone))
        for regime, rows in data.regimes.items()
        if len(rows["action_only"])
    ]
    if task.ablations:
        starts += [(task.ablations.regime, tuple(s)) for s in task.ablations.streams or ()]
    return list(dict.fromkeys(starts))


def plan_runs(
    task: Task,
    data: TaskData,
    methods: list[str],
    seeds: list[int],
    settings: MethodSettings,
    views_alone: bool,
    sweep: Mapping[str, Sequence[float]] | None = None,
) -> list[Run]:
    runs = []
    for regime, name in product(data.regimes, methods):
        method = find_method(name)
        if method.uses_action_only and not len(data.regimes[regime]["action_only"]):
            continue  # It would be the supervised method over again.
        own = MethodSettings(
            settings.margin, **{key: getattr(settings, key) for key in method.reads}
        )
        run = Run(regime, name, seeds[0], tuple(data.manifest.streams), own, task.action_only_ratio)
        if method.views:
            streams, why_not = _streams_with_views(data, views_alone), data.manifest.why_no_views
            run = replace(run, streams=streams, left_out=why_not)
        variants = [run]
        if name == ABLATED_METHOD and task.ablations and task.ablations.regime == regime:
            variants += _ablate(run, task.ablations)
        if name == ABLATED_METHOD and sweep:
            variants += _sweep(run, sweep)
        own_seeds = seeds[:1] if issubclass(method, LinearProbe) else seeds
        runs += [replace(variant, seed=seed) for variant in variants for seed in own_seeds]
    return runs


def _ablate(run: Run, ablations: Ablations) -> Iterator[Run]:
    for setting, values in ablations.model_dump(exclude={"regime"}, exclude_none=True).items():
        for value in values:
            change: dict[str, Any]
            if setting == "streams":
                change, label = {"streams": tuple(value)}, "+".join(value)
            else:
                label = value if isinstance(value, str) else f"{value:g}"
                if setting == "ratio":
                    change = {"action_only_ratio": value}
                else:
                    change = {"settings": replace(run.settings, **{setting: value})}
            yield replace(
                run, setting=setting.replace("smoothing", "lambda"), value=label, **change
            )


def _sweep(run: Run, sweep: Mapping[str, Sequence[float]]) -> Iterator[Run]:
    """Every combination of the settings that have several values."""
    varied = {setting: values for setting, values in sweep.items() if len(values) > 1}
    for values in product(*varied.values()) if varied else ():
        change: dict[str, Any] = dict(zip(varied, values, strict=True))
        label = ",".join(f"{key}={value}" for key, value in change.items())
        yield replace(
            run,
            settings=replace(run.settings, **change),
            setting="sweep",
            value=label.replace("smoothing", "lambda"),
        )
