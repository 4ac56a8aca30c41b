"""A task's features and rows as tensors."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
import torch
from torch import Tensor

from pipeline.features.shards import read_features
from pipeline.learning.embedding import Batch
from pipeline.learning.vocabulary import Vocabulary
from pipeline.tables import CLIP_KEY, kept


@dataclass(frozen=True)
class Rows:
    """Indices for each row. They stay on the CPU, where batches are drawn."""

    clip: Tensor
    action: Tensor
    adverb: Tensor  # -1 where it is hidden.

    def __len__(self) -> int:
        return len(self.clip)

    def __getitem__(self, index: Tensor | slice) -> "Rows":
        return Rows(self.clip[index], self.action[index], self.adverb[index])

    def listed(self) -> list[list[int]]:
        return [self.clip.tolist(), self.action.tolist(), self.adverb.tolist()]


@dataclass(frozen=True)
class Clips:
    """The seconds of all clips end to end, with no padding."""

    seconds: Tensor
    first: Tensor
    length: Tensor

    def _positions(self, clip: Tensor) -> tuple[Tensor, Tensor]:
        length = self.length[clip, None]
        time = torch.arange(int(length.max()))
        return self.first[clip, None] + time.minimum(length - 1), time >= length

    def seconds_of(self, rows: Rows) -> Tensor:
        positions, is_padding = self._positions(rows.clip.unique())
        return self.seconds[positions[~is_padding]]

    def batch(self, rows: Rows) -> Batch:
        positions, is_padding, action, adverb = (
            tensor.to(self.seconds.device, non_blocking=True)
            for tensor in (*self._positions(rows.clip), rows.action, rows.adverb)
        )
        features = self.seconds.index_select(0, positions.flatten()).unflatten(0, positions.shape)
        return Batch(features, is_padding, action, adverb)

    def shuffled(self, seed: int) -> Self:
        """Each clip with the features of a random clip: the control that should learn nothing."""
        order = torch.randperm(len(self.first), generator=torch.Generator().manual_seed(seed))
        return replace(self, first=self.first[order], length=self.length[order])


@dataclass(frozen=True)
class TaskData:
    vocabulary: Vocabulary
    action_vectors: Tensor
    streams: dict[str, int]  # Widths, in the order of the channels.
    clips: Clips
    regimes: dict[str, dict[str, Rows]]  # By regime, then role.

    @cached_property
    def sha256(self) -> str:
        """Of the features and the action vectors."""
        digest = hashlib.sha256()
        for tensor in (self.clips.seconds, self.clips.length, self.action_vectors):
            digest.update(tensor.numpy().data)
        return digest.hexdigest()


ROLES = ("labelled", "action_only", "validation", "test")


def load_task(
    split: pl.DataFrame,
    antonyms: pl.DataFrame,
    action_vectors: pl.DataFrame,
    stream_folders: dict[str, Path],
) -> TaskData:
    """From the SPLIT, ANTONYMS and ACTION_VECTORS tables, and each stream's shards."""
    split = kept(split)
    vocabulary = Vocabulary(
        sorted(set(split["action"])), antonyms["adverb"].to_list(), antonyms["antonym"].to_list()
    )
    clip_table = split.select(CLIP_KEY).unique().sort(CLIP_KEY)
    streams = {
        name: read_features(path, clip_table.rows()) for name, path in stream_folders.items()
    }
    seconds = np.hstack([np.concatenate(clips) for clips in streams.values()])
    length = torch.tensor([len(clip) for clip in next(iter(streams.values()))])

    def index_of(column: str, names: list[str]) -> pl.Expr:
        return pl.col(column).replace_strict(names, range(len(names)), default=-1)

    indexed = split.join(clip_table.with_row_index("clip"), CLIP_KEY, maintain_order="left")
    indexed = indexed.with_columns(
        index_of("action", vocabulary.actions), index_of("adverb", vocabulary.adverbs)
    )

    def rows_of(regime: str, role: str) -> Rows:
        rows = indexed.filter(regime=regime, role=role).select("clip", "action", "adverb")
        return Rows(*(torch.tensor(column.to_list(), dtype=torch.int64) for column in rows))

    vector_of = dict(action_vectors.rows())
    return TaskData(
        vocabulary,
        torch.tensor([vector_of[action] for action in vocabulary.actions]),
        {name: clips[0].shape[1] for name, clips in streams.items()},
        Clips(torch.from_numpy(seconds), length.cumsum(0) - length, length),
        {
            regime: {role: rows_of(regime, role) for role in ROLES}
            for regime in split["regime"].unique(maintain_order=True)
        },
    )
