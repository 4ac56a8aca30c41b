"""Trains the methods with adaptive thresholds on one task, their ablations and any sweep."""

from typing import Any

from pipeline import paths
from pipeline.compute.cluster import using_ray
from pipeline.config.params import Params
from pipeline.learning.methods.base import MethodSettings
from pipeline.learning.plan import plan_runs
from stages import run
from stages.runner import methods_among, open_runner, write_runs


def main(params: Params, name: str) -> None:
    task, runner, models = params.tasks[name], open_runner(params, name), paths.MODELS_DIR / name
    sweep: dict[str, Any] = {"smoothing": params.smoothing, "tau": params.tau, "k": params.k}
    firsts = {setting: values[0] for setting, values in sweep.items()}
    settings = MethodSettings(params.learning.margin, **firsts, **params.pseudo_labels.model_dump())
    methods = methods_among(task.methods or params.train.methods, adaptive=True)
    plan = plan_runs(
        task, runner.data, methods, params.learning.seeds, settings, params.views.alone, sweep
    )
    with using_ray(params.ray):
        runs = runner.train(plan, params.train, models / "warmup", models / "adaptive")
    write_runs(runs, models / "adaptive")


if __name__ == "__main__":
    run(main)
