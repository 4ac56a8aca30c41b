"""A zero-shot task's clips and classes, by index."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipeline.errors import UserError
from pipeline.learning.data.features import Features
from pipeline.storage.schemas import CLIP_KEY
from pipeline.storage.tables import kept


@dataclass(frozen=True)
class Side:
    """Some clips, and the classes among which they are scored."""

    clips: NDArray[np.int64]
    classes: pd.DataFrame  # Rows of CLASSES.
    truth: NDArray[np.bool_]  # Clips x classes

    @property
    def vectors(self) -> NDArray[np.float32]:
        return np.array(self.classes["vector"].to_list(), np.float32)


class ActionData:
    """From the ACTION_ROWS, CLASSES, CLIPS and FEATURE_STATUS tables, and the features' folder."""

    def __init__(
        self,
        rows: pd.DataFrame,
        classes: pd.DataFrame,
        clips: pd.DataFrame,
        status: pd.DataFrame,
        features: Path,
    ) -> None:
        self.clips = clips.merge(kept(status)[CLIP_KEY], on=CLIP_KEY)
        keys = self.clips[CLIP_KEY]
        self.features = Features(features, list(keys.itertuples(index=False, name=None)))
        # Only features can show that a file in another container is a copy.
        tested = status.loc[status["dataset"] == "test", "features_sha256"].dropna()
        self.copies = status[
            (status["dataset"] == "train") & status["features_sha256"].isin(tested)
        ]
        rows = kept(rows).merge(self.copies[CLIP_KEY], how="left_anti", on=CLIP_KEY)
        rows["group"] = rows["group"].fillna(rows["video_id"])
        self._rows = rows.merge(keys.reset_index(names="clip"), on=CLIP_KEY)
        first_rows = self._rows.drop_duplicates("clip").set_index("clip")
        self.groups = first_rows["group"].reindex(self.clips.index)

        def of_roles(*roles: str) -> pd.DataFrame:
            return classes[classes["role"].isin(roles)]

        self.test = self._side("test", "test", of_roles("test"))
        self.seen = self._side("seen", "train", of_roles("train", "held_out"))
        # Among as many names as in the test, so that a threshold for one softmax suits the other.
        self.held_out = self._side("held-out", "train", of_roles("held_out"), of_roles("test"))
        groups = self.groups.iloc[self.held_out.clips]
        self.rehearsal = self._side("training", "train", of_roles("train"), without=groups)

    def _side(
        self,
        title: str,
        dataset: str,
        classes: pd.DataFrame,
        further: pd.DataFrame | None = None,
        without: pd.Series | None = None,
    ) -> Side:
        rows = self._rows[self._rows["dataset"] == dataset]
        rows = rows[rows["action"].isin(classes["action"])]
        if without is not None:
            rows = rows[~rows["group"].isin(without)]
        if rows.empty:
            raise UserError(f"No {title} class has a usable clip. Check `clips`, or add videos.")
        column = {name: n for n, name in enumerate(classes["action"])}
        if further is not None:
            classes = pd.concat([classes, further.head(max(len(further) - len(classes), 0))])
        clips, place = np.unique(rows["clip"].to_numpy(), return_inverse=True)
        truth = np.zeros((len(clips), len(classes)), bool)
        truth[place, [column[name] for name in rows["action"]]] = True
        return Side(clips.astype(np.int64), classes, truth)
