"""Trains the methods that do not read `lambda` on one task."""

import pandas as pd

from pipeline import paths
from pipeline.compute.cluster import using_ray
from pipeline.config.params import Params
from pipeline.learning.methods.base import MethodSettings
from pipeline.learning.plan import plan_runs
from pipeline.storage.assets import existing
from stages import run
from stages.runner import methods_among, open_runner, write_runs


def main(params: Params, name: str) -> None:
    task, runner, models = params.tasks[name], open_runner(params, name), paths.MODELS_DIR / name
    settings = MethodSettings(
        params.learning.margin, params.pseudo_labels.delay_epochs, params.tau[0]
    )
    methods = methods_among(task.methods or params.train.methods, adaptive=False)
    plan = plan_runs(
        task, runner.data, methods, params.learning.seeds, settings, params.views.alone
    )
    schedules = params.train.model_copy(update={"regada": task.regada or params.train.regada})
    with using_ray(params.ray):
        runs = runner.train(plan, schedules, models / "warmup", models / "fixed")
    if task.checkpoint:
        path = existing(task.checkpoint, f"tasks.{name}.checkpoint")
        runs = pd.concat([runs, runner.score_checkpoint(path, task.regimes[0], models / "fixed")])
    write_runs(runs, models / "fixed")


if __name__ == "__main__":
    run(main)
