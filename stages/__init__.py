"""One script for each stage of dvc.yaml, run as `python -m stages.NAME`."""

import sys
from collections.abc import Callable

from pipeline.compute.startup import prepare_process
from pipeline.config.params import load_params

prepare_process()


def run(stage: Callable[..., None]) -> None:
    """Calls the stage with the checked params and the arguments of its command in dvc.yaml."""
    stage(load_params(), *sys.argv[1:])
