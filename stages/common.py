"""How a stage starts."""

import sys
from collections.abc import Callable

from pipeline.params import load_params


def run(stage: Callable[..., None]) -> None:
    """Calls the stage with the checked params, then the words of its command in dvc.yaml."""
    stage(load_params(), *sys.argv[1:])
