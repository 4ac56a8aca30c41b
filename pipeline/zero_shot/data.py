"""A zero-shot task's clips and classes, by index."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pipeline.errors import UserError
from pipeline.learning.data.features import Features
from pipeline.storage.schemas import CLIP_KEY
from pipeline.storage.tables import kept


@dataclass(frozen=True)
class Side:
    """Some clips, and the classes among which they are scored."""

    clips: NDArray[np.int64]
    classes: pl.DataFrame  # Rows of CLASSES.
    truth: NDArray[np.bool_]  # Clips x classes

    @property
    def vectors(self) -> NDArray[np.float32]:
        return np.array(self.classes["vector"].to_list(), np.float32)


class ActionData:
    """From the ACTION_ROWS, CLASSES, CLIPS and FEATURE_STATUS tables, and the features' folder."""

    def __init__(
        self,
        rows: pl.DataFrame,
        classes: pl.DataFrame,
        clips: pl.DataFrame,
        status: pl.DataFrame,
        features: Path,
    ) -> None:
        self.clips = clips.join(kept(status), CLIP_KEY, "semi", maintain_order="left")
        self.features = Features(features, self.clips[CLIP_KEY].rows())
        numbered = self.clips.select(CLIP_KEY).with_row_index("clip")
        rows = kept(rows).with_columns(pl.coalesce("group", "video_id"))
        # Only features can show that a file in another container is a copy.
        tested = status.filter(dataset="test")["features_sha256"].drop_nulls().implode()
        self.copies = status.filter(pl.col("features_sha256").is_in(tested), dataset="train")
        rows = rows.join(self.copies, CLIP_KEY, "anti", maintain_order="left")
        self._rows = rows.join(numbered, CLIP_KEY, maintain_order="left")
        of_clips = self._rows.select("clip", "group").unique("clip", keep="first")
        self.groups = numbered.join(of_clips, "clip", "left", maintain_order="left")["group"]

        def of_roles(*roles: str) -> pl.DataFrame:
            return classes.filter(pl.col("role").is_in(roles))

        self.test = self._side("test", "test", of_roles("test"))
        self.seen = self._side("seen", "train", of_roles("train", "held_out"))
        # Among as many names as in the test, so that a threshold for one softmax suits the other.
        self.held_out = self._side("held-out", "train", of_roles("held_out"), of_roles("test"))
        groups = self.groups.gather(self.held_out.clips).implode()
        self.rehearsal = self._side("training", "train", of_roles("train"), without=groups)

    def _side(
        self,
        title: str,
        dataset: str,
        classes: pl.DataFrame,
        further: pl.DataFrame | None = None,
        without: pl.Series | None = None,
    ) -> Side:
        rows = self._rows.filter(
            pl.col("action").is_in(classes["action"].implode()), dataset=dataset
        )
        if without is not None:
            rows = rows.filter(~pl.col("group").is_in(without))
        if rows.is_empty():
            raise UserError(f"No {title} class has a usable clip. Check `clips`, or add videos.")
        column = {name: n for n, name in enumerate(classes["action"])}
        if further is not None:
            classes = pl.concat([classes, further.head(max(further.height - classes.height, 0))])
        clips, place = np.unique(rows["clip"].to_numpy(), return_inverse=True)
        truth = np.zeros((len(clips), classes.height), bool)
        truth[place, [column[name] for name in rows["action"]]] = True
        return Side(clips.astype(np.int64), classes, truth)
