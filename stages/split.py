"""Gives one task's rows their roles: labelled, action-only, validation or test."""

from pipeline.params import Params
from pipeline.splits.build import build_split
from pipeline.tables import ANNOTATIONS, ANTONYMS, FEATURE_STATUS, SPLIT
from stages import common


def main(params: Params, task: str) -> None:
    annotations = ANNOTATIONS.read(common.ANNOTATIONS_FILE)
    status = FEATURE_STATUS.read(common.FEATURE_STATUS_FILE)
    rows, antonyms = build_split(
        task, params.tasks[task], annotations, status, common.PUBLISHED_DIR
    )
    SPLIT.write(rows, common.SPLITS_DIR / task / "rows.parquet")
    ANTONYMS.write(antonyms, common.SPLITS_DIR / task / "antonyms.parquet")


if __name__ == "__main__":
    common.run(main)
