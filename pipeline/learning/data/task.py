"""A task's words, rows and features, by index."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl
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
        self, split: pl.DataFrame, antonyms: pl.DataFrame, vectors: pl.DataFrame, features: Path
    ) -> None:
        # Actions whose clips are all missing count too, as they do in the authors' checkpoints.
        actions, adverbs = sorted(set(split["action"])), antonyms["adverb"].to_list()
        self.vocabulary = Vocabulary(actions, adverbs, antonyms["antonym"].to_list())
        self.words = Words({text: vector.to_numpy() for text, vector in zip(*vectors, strict=True)})

        clips = kept(split).select(CLIP_KEY).unique().sort(CLIP_KEY)
        self.features = Features(features, clips.rows())
        self.manifest = self.features.manifest
        self._split = kept(split)
        indexed = kept(split).join(clips.with_row_index("clip"), CLIP_KEY, maintain_order="left")
        indexed = indexed.with_columns(
            pl.col(column).replace_strict(names, range(len(names)), default=-1)
            for column, names in {"action": actions, "adverb": adverbs}.items()
        )

        def rows_of(regime: str, role: str) -> Rows:
            rows = indexed.filter(regime=regime, role=role).select("clip", "action", "adverb")
            return Rows(*(torch.tensor(column.to_list(), dtype=torch.int64) for column in rows))

        regimes = split["regime"].unique(maintain_order=True)
        self.regimes = {name: {role: rows_of(name, role) for role in ROLES} for name in regimes}

    def held_out(self, regime: str) -> pl.DataFrame:
        """The SPLIT rows that a run predicts, in the order of its predictions."""
        return pl.concat(self._split.filter(regime=regime, role=role) for role in PREDICTED_ROLES)

    def identity(self, regime: str, streams: Streams, views: Sequence[str]) -> object:
        """All that a run on this part of the data can see."""
        return [
            self.features.sha256(streams, views),
            [self.vocabulary.actions, self.vocabulary.adverbs, self.vocabulary.antonyms],
            self.words.sha256,
            {role: rows.listed() for role, rows in self.regimes[regime].items()},
        ]
