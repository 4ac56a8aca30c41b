"""What the three training stages share."""

from pathlib import Path

import pandas as pd

from pipeline import paths
from pipeline.config.params import Params
from pipeline.learning.data.task import TaskData
from pipeline.learning.methods import find_method
from pipeline.learning.runner import Runner
from pipeline.storage.schemas import ACTION_VECTORS, ANTONYMS, RUNS, SPLIT


def open_runner(params: Params, task: str) -> Runner:
    data = TaskData(
        SPLIT.read(paths.SPLITS_DIR / task / "rows.parquet"),
        ANTONYMS.read(paths.SPLITS_DIR / task / "antonyms.parquet"),
        ACTION_VECTORS.read(paths.ACTION_VECTORS_FILE),
        paths.FEATURES_DIR,
    )
    return Runner(data, params.learning)


def methods_among(names: list[str], adaptive: bool) -> list[str]:
    return [name for name in names if ("smoothing" in find_method(name).reads) == adaptive]


def write_runs(runs: pd.DataFrame, out: Path) -> None:
    RUNS.write(runs, out / "runs.parquet")
    for title, note in runs[["title", "note"]].dropna().drop_duplicates().to_numpy():
        print(f"{title}: {note}")
