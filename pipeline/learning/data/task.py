"""A task's words, rows and features, by index."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from pipeline.learning.data.clips import Rows
from pipeline.learning.data.features import Features, Streams
from pipeline.learning.data.vocabulary import Vocabulary
from pipeline.learning.data.words import Words
from pipeline.storage.schemas import CLIP_KEY
from pipeline.storage.tables import kept

ROLES = ("labelled", "action_only", "validation", "test")
PREDICTED_ROLES = ("validation", "test")


class TaskData:
    """From the SPLIT, ANTONYMS and ACTION_VECTORS tables, and the folder of features."""

    def __init__(
        self, split: pd.DataFrame, antonyms: pd.DataFrame, vectors: pd.DataFrame, features: Path
    ) -> None:
        # Actions whose clips are all missing count too, as they do in the authors' checkpoints.
        actions, adverbs = sorted(set(split["action"])), antonyms["adverb"].to_list()
        self.vocabulary = Vocabulary(actions, adverbs, antonyms["antonym"].to_list())
        texts = zip(vectors["action"], vectors["vector"], strict=True)
        self.words = Words({text: np.array(vector, np.float32) for text, vector in texts})

        self._split = kept(split)
        clips = pd.MultiIndex.from_frame(self._split[CLIP_KEY])
        sorted_clips = clips.unique().sort_values()
        self.features = Features(features, sorted_clips.to_list())
        self.manifest = self.features.manifest
        rows = Rows(
            torch.tensor(sorted_clips.get_indexer(clips)),
            torch.tensor(pd.Index(actions).get_indexer(self._split["action"])),
            torch.tensor(pd.Index(adverbs).get_indexer(self._split["adverb"])),  # -1 if hidden.
        )
        self.regimes = {
            regime: {role: rows[torch.tensor(self._has(regime, role).to_numpy())] for role in ROLES}
            for regime in split["regime"].unique()
        }

    def _has(self, regime: str, role: str) -> pd.Series:
        return (self._split["regime"] == regime) & (self._split["role"] == role)

    def held_out(self, regime: str) -> pd.DataFrame:
        """The SPLIT rows that a run predicts, in the order of its predictions."""
        parts = [self._split[self._has(regime, role)] for role in PREDICTED_ROLES]
        return pd.concat(parts, ignore_index=True)

    def identity(self, regime: str, streams: Streams, views: Sequence[str]) -> object:
        """All that a run on this part of the data can see."""
        return [
            self.features.sha256(streams, views),
            [self.vocabulary.actions, self.vocabulary.adverbs, self.vocabulary.antonyms],
            self.words.sha256,
            {role: rows.listed() for role, rows in self.regimes[regime].items()},
        ]
