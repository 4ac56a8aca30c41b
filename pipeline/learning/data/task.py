"""A task's words, rows and features, with every name replaced by an index."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import torch

from pipeline import paths
from pipeline.learning.data.clips import Rows
from pipeline.learning.data.features import Features
from pipeline.learning.data.vocabulary import Vocabulary
from pipeline.learning.data.words import Words
from pipeline.storage.schemas import ACTION_VECTORS, ANTONYMS, CLIP_KEY, SPLIT
from pipeline.storage.tables import kept

ROLES = ("labelled", "action_only", "validation", "test")
PREDICTED_ROLES = ("validation", "test")


class RowCounts(NamedTuple):
    labelled: int
    action_only: int


@dataclass(frozen=True)
class TaskOutline:
    """All that planning needs to know about a task's data."""

    rows: dict[str, RowCounts]  # By regime.
    widths: dict[str, int]  # The number of channels of each stream.
    viewed_stream: str | None
    why_no_views: str | None


class TaskData:
    def __init__(
        self, split: pd.DataFrame, antonyms: pd.DataFrame, vectors: pd.DataFrame, features: Path
    ) -> None:
        """From the SPLIT, ANTONYMS and ACTION_VECTORS tables, and the folder of features."""
        # Actions whose clips are all missing count too, as they do in the authors' checkpoints.
        actions = sorted(split["action"].unique())
        adverbs = antonyms["adverb"].to_list()
        self.vocabulary = Vocabulary(actions, adverbs, antonyms["antonym"].to_list())
        texts = zip(vectors["action"], vectors["vector"], strict=True)
        self.words = Words({text: np.array(vector, np.float32) for text, vector in texts})

        self.split = kept(split)
        clips = pd.MultiIndex.from_frame(self.split[CLIP_KEY])
        sorted_clips = clips.unique().sort_values()
        self.features = Features(features, sorted_clips.to_list())
        rows = Rows(
            torch.tensor(sorted_clips.get_indexer(clips)),
            torch.tensor(pd.Index(actions).get_indexer(self.split["action"])),
            torch.tensor(pd.Index(adverbs).get_indexer(self.split["adverb"])),  # -1 if hidden.
        )
        self.regimes = {
            regime: {role: rows[torch.tensor(self._has(regime, role).to_numpy())] for role in ROLES}
            for regime in split["regime"].unique()
        }

    @classmethod
    def read(cls, task: str) -> Self:
        """From the study in the current folder."""
        files = paths.TaskPaths(task)
        return cls(
            SPLIT.read(files.split_file),
            ANTONYMS.read(files.antonyms_file),
            ACTION_VECTORS.read(paths.ACTION_VECTORS_FILE),
            paths.FEATURES_DIR,
        )

    @cached_property
    def outline(self) -> TaskOutline:
        manifest = self.features.manifest
        counts = {
            regime: RowCounts(len(rows["labelled"]), len(rows["action_only"]))
            for regime, rows in self.regimes.items()
        }
        widths = self.features.widths(tuple(manifest.streams))
        return TaskOutline(counts, widths, manifest.viewed_stream, manifest.why_no_views)

    def _has(self, regime: str, role: str) -> pd.Series:
        return (self.split["regime"] == regime) & (self.split["role"] == role)

    def held_out(self, regime: str) -> pd.DataFrame:
        """The SPLIT rows that a run predicts, in the order of its predictions."""
        parts = [self.split[self._has(regime, role)] for role in PREDICTED_ROLES]
        return pd.concat(parts, ignore_index=True)
