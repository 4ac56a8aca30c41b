"""Loads a zero-shot task, and numbers its clips and classes for training and scoring."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipeline.errors import UserError
from pipeline.learning.data.features import Features
from pipeline.paths import ZeroShotPaths
from pipeline.storage.schemas import ACTION_ROWS, CLASSES, CLIP_KEY, CLIPS, FEATURE_STATUS
from pipeline.storage.tables import account, drop, kept


@dataclass(frozen=True)
class Subset:
    """Some of a task's clips, and the classes among which they are scored."""

    clips: NDArray[np.int64]  # Positions in ActionData.clips.
    classes: pd.DataFrame  # Rows of CLASSES.
    truth: NDArray[np.bool_]  # Clips x classes

    @property
    def vectors(self) -> NDArray[np.float32]:
        return np.array(self.classes["vector"].to_list(), np.float32)


def _subset(title: str, rows: pd.DataFrame, classes: pd.DataFrame, padding: int = 0) -> Subset:
    """Selects the rows of these classes. The last `padding` classes get no clips."""
    names = pd.Index(classes["action"].head(len(classes) - padding))
    rows = rows[rows["action"].isin(names)]
    if rows.empty:
        raise UserError(f"No {title} class has a usable clip. Check `clips`, or add videos.")
    clips, positions = np.unique(rows["clip"].to_numpy(np.int64), return_inverse=True)
    truth = np.zeros((len(clips), len(classes)), bool)
    truth[positions, names.get_indexer(rows["action"])] = True
    return Subset(clips, classes, truth)


def _drop_unusable_clips(rows: pd.DataFrame, status: pd.DataFrame) -> pd.DataFrame:
    """Drops the rows whose clip has no features, or is a training copy of a test clip."""
    # Only features can show that a file in another container is a copy.
    test_hashes = status.loc[status["dataset"] == "test", "features_sha256"].dropna()
    is_copy = (status["dataset"] == "train") & status["features_sha256"].isin(test_hashes)
    reasons = drop(status, is_copy, "video_in_test").set_index(CLIP_KEY)["dropped"]
    clip_reasons = rows[CLIP_KEY].join(reasons, on=CLIP_KEY)["dropped"]
    return rows.assign(dropped=rows["dropped"].fillna(clip_reasons))


class ActionData:
    """A task's clips that have features, and four subsets of them.

    `test` has the unseen classes and `seen` has the others. To choose a threshold, the seen
    classes are also divided into `train` and `held_out`.
    """

    def __init__(
        self,
        rows: pd.DataFrame,
        classes: pd.DataFrame,
        clips: pd.DataFrame,
        status: pd.DataFrame,
        features_dir: Path,
    ) -> None:
        """Takes the task's ACTION_ROWS, CLASSES, CLIPS and FEATURE_STATUS tables."""
        self.classes = classes
        self.features_dir = features_dir
        self.clips = clips.merge(kept(status)[CLIP_KEY], on=CLIP_KEY)
        keys = self.clips[CLIP_KEY]
        self.features = Features(features_dir, list(keys.itertuples(index=False, name=None)))
        rows = _drop_unusable_clips(rows, status)
        self.row_counts = {
            side: account(rows[rows["dataset"] == side]) for side in ("train", "test")
        }
        rows = kept(rows).merge(keys.reset_index(names="clip"), on=CLIP_KEY)
        rows["group"] = rows["group"].fillna(rows["video_id"])
        self.groups = rows.drop_duplicates("clip").set_index("clip")["group"].reindex(keys.index)

        def with_role(*roles: str) -> pd.DataFrame:
            return classes[classes["role"].isin(roles)]

        self.test = _subset("test", rows[rows["dataset"] == "test"], with_role("test"))
        rows = rows[rows["dataset"] == "train"]
        self.seen = _subset("seen", rows, with_role("train", "held_out"))
        # A threshold suits the test's softmax only if it is chosen among as many class names.
        held_out = with_role("held_out")
        padding = self.test.classes.head(max(len(self.test.classes) - len(held_out), 0))
        self.held_out = _subset("held-out", rows, pd.concat([held_out, padding]), len(padding))
        in_held_out_group = rows["group"].isin(self.groups.iloc[self.held_out.clips])
        self.train = _subset("training", rows[~in_held_out_group], with_role("train"))

    @classmethod
    def read(cls, task: ZeroShotPaths) -> Self:
        return cls(
            ACTION_ROWS.read(task.rows_file),
            CLASSES.read(task.classes_file),
            CLIPS.read(task.clips_file),
            FEATURE_STATUS.read(task.feature_status_file),
            task.features_dir,
        )
