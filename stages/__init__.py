"""One script for each stage of dvc.yaml, run as `python -m stages.NAME`."""

from pipeline.startup import prepare_process

prepare_process()
