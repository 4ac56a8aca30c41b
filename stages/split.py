"""Gives one task's rows their roles: labelled, action-only, validation or test."""

from pipeline import paths
from pipeline.config.params import Params
from pipeline.splits.build import build_split
from pipeline.splits.summary import describe_split
from pipeline.storage.schemas import ANNOTATIONS, ANTONYMS, FEATURE_STATUS, SPLIT
from stages import run


def main(params: Params, task: str) -> None:
    annotations = ANNOTATIONS.read(paths.ANNOTATIONS_FILE)
    status = FEATURE_STATUS.read(paths.FEATURE_STATUS_FILE)
    rows, antonyms = build_split(task, params.tasks[task], annotations, status, paths.PUBLISHED_DIR)
    SPLIT.write(rows, paths.TaskPaths(task).split_file)
    ANTONYMS.write(antonyms, paths.TaskPaths(task).antonyms_file)
    print(f"tasks.{task}: {describe_split(params.tasks[task], rows)}.")


if __name__ == "__main__":
    run(main)
