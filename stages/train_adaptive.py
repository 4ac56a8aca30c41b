"""Trains the methods with adaptive thresholds on one task."""

from pipeline.learning.methods.base import MethodSettings
from pipeline.params import Params
from stages import common
from stages.runner import open_runner, train


def main(params: Params, task: str) -> None:
    settings = MethodSettings(
        params.learning.margin, params.pseudo_labels.ranks, params.k, params.tau, params.smoothing
    )
    train(open_runner(params, task), task, params.train, settings, adaptive=True)


if __name__ == "__main__":
    common.run(main)
