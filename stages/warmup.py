"""Learns one task's actions without adverbs. Every method starts from here."""

from pipeline import paths
from pipeline.compute.cluster import using_ray
from pipeline.config.params import Params
from pipeline.learning.methods.base import MethodSettings
from pipeline.learning.plan import Run, plan_warmups
from stages import run
from stages.runner import open_runner


def main(params: Params, name: str) -> None:
    task, runner = params.tasks[name], open_runner(params, name)
    settings = MethodSettings(params.learning.margin)
    runs = [
        Run(regime, "warmup", seed, streams, settings, task.action_only_ratio)
        for regime, streams in plan_warmups(task, runner.data, params.views.alone)
        for seed in params.learning.seeds
    ]
    with using_ray(params.ray):
        runner.warm_up(runs, params.model, params.warmup, paths.MODELS_DIR / name / "warmup")


if __name__ == "__main__":
    run(main)
