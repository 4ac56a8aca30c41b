"""One script for each stage of dvc.yaml, run as `python -m stages.NAME`."""

from pipeline.startup import collect_garbage_rarely

collect_garbage_rarely()
