"""The paper's own splits, as published: repeats, overlaps and all."""

from pathlib import Path

import polars as pl

from pipeline.config.params import SeenCompositions, Task
from pipeline.datasets.published import read_split
from pipeline.errors import UserError
from pipeline.storage.tables import drop


def _folders(task: Task, root: Path) -> dict[str, Path]:
    semi, full = root / "splits/with_unlabelled", root / "splits/without_unlabelled"
    if not isinstance(task, SeenCompositions):
        return {task.regimes[0]: semi / task.kind / str(task.published)}
    if task.published == "air":
        return {"100%": root / "air"}
    name = f"{task.kind}/{task.published}_adverbs"
    return {
        regime: full / name if regime == "100%" else semi / f"{name}_{regime.rstrip('%')}"
        for regime in task.regimes
    }


def split_published(
    name: str, task: Task, clips: pl.DataFrame, root: Path
) -> tuple[dict[str, pl.DataFrame], pl.DataFrame]:
    """The regimes and their antonyms. `clips` has each clip's `dataset` and `dropped`."""
    regimes = {}
    for regime, folder in _folders(task, root).items():
        rows, antonyms = read_split(folder)
        joined = rows.join(clips, "clip_id", how="left", maintain_order="left")
        # The domain splits name one VATEX clip that its annotations lack. It counts as missing.
        unlisted = pl.col("dataset").is_null()
        regimes[regime] = drop(joined, unlisted, "no_clip").with_columns(group="video_id")
        if joined.height != rows.height or joined.select(unlisted.mean()).item() > 0.01:
            raise UserError(
                f"tasks.{name}: the clips of the published split {task.published} are not each in "
                f"one of {', '.join(task.datasets)}. Name the datasets that the split is made of."
            )
    return regimes, antonyms
