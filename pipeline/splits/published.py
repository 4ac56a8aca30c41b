"""The paper's own splits, used as published, with their repeated rows and overlaps."""

from pathlib import Path

import pandas as pd

from pipeline.config.params import SeenCompositions, Task
from pipeline.datasets.published import read_split
from pipeline.errors import UserError
from pipeline.storage.tables import drop

# The domain splits name one VATEX clip that its annotations lack. It counts as a missing clip.
MAX_UNLISTED_SHARE = 0.01


def _folders(task: Task, root: Path) -> dict[str, Path]:
    """The folder of each regime that was published."""
    partly_labelled = root / "splits/with_unlabelled" / task.kind
    fully_labelled = root / "splits/without_unlabelled" / task.kind
    if not isinstance(task, SeenCompositions):
        return {task.regimes[0]: partly_labelled / str(task.published)}
    if task.published == "air":
        return {"100%": root / "air"}
    name = f"{task.published}_adverbs"
    folders = {regime: partly_labelled / f"{name}_{regime.rstrip('%')}" for regime in task.regimes}
    if "100%" in folders:
        folders["100%"] = fully_labelled / name
    return folders


def split_published(
    name: str, task: Task, clips: pd.DataFrame, root: Path
) -> tuple[dict[str, pd.DataFrame], pd.DataFrame]:
    """Each regime's rows, and the antonyms. `clips` has `clip_id`, `dataset` and `dropped`."""
    regimes = {}
    for regime, folder in _folders(task, root).items():
        rows, antonyms = read_split(folder)
        joined = rows.merge(clips, on="clip_id", how="left")
        is_unlisted = joined["dataset"].isna()
        if len(joined) != len(rows) or is_unlisted.mean() > MAX_UNLISTED_SHARE:
            raise UserError(
                f"tasks.{name}: each clip of the published split {task.published} must be in "
                f"exactly one of {', '.join(task.datasets)}. Name the datasets that the split is "
                "made of."
            )
        regimes[regime] = drop(joined, is_unlisted, "no_clip").assign(group=joined["video_id"])
    return regimes, antonyms
