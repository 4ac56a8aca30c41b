"""A task's features and rows as tensors."""

import hashlib
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from torch import Tensor

from pipeline.features.shards import Manifest, read_features
from pipeline.learning.attention import Batch
from pipeline.learning.ragged import Seconds
from pipeline.learning.vocabulary import Vocabulary
from pipeline.learning.words import Words
from pipeline.tables import CLIP_KEY, kept

ROLES = ("labelled", "action_only", "validation", "test")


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

    def __add__(self, other: "Rows") -> "Rows":
        columns = zip(astuple(self), astuple(other), strict=True)
        return Rows(*map(torch.cat, columns))

    def listed(self) -> list[list[int]]:
        return [self.clip.tolist(), self.action.tolist(), self.adverb.tolist()]


@dataclass(frozen=True)
class Clips:
    """The seconds of all clips end to end, with no padding. A view has them once for each draw."""

    seconds: Tensor
    first: Tensor
    length: Tensor
    draws: int = 1

    def seconds_of(self, rows: Rows) -> Tensor:
        clips = rows.clip.unique()
        ranges = zip(self.first[clips].tolist(), self.length[clips].tolist(), strict=True)
        return torch.cat([self.seconds[first : first + length] for first, length in ranges])

    def batch(self, rows: Rows) -> Batch:
        first = self.first[rows.clip]
        if self.draws > 1:
            first = first + torch.randint_like(first, self.draws) * (
                len(self.seconds) // self.draws
            )
        return Batch(
            Seconds.of(self.seconds, first, self.length[rows.clip]),
            rows.action.to(self.seconds.device, non_blocking=True),
            rows.adverb.to(self.seconds.device, non_blocking=True),
        )

    def shuffled(self, seed: int) -> Self:
        """Each clip with the features of a random clip: the control that should learn nothing."""
        order = torch.randperm(len(self.first), generator=torch.Generator().manual_seed(seed))
        return replace(self, first=self.first[order], length=self.length[order])


class TaskData:
    """From the SPLIT, ANTONYMS and ACTION_VECTORS tables, and the folder of features."""

    def __init__(
        self, split: pl.DataFrame, antonyms: pl.DataFrame, vectors: pl.DataFrame, features: Path
    ) -> None:
        # Actions whose clips are all missing count too, as they do in the authors' checkpoints.
        actions, adverbs = sorted(set(split["action"])), antonyms["adverb"].to_list()
        self.vocabulary = Vocabulary(actions, adverbs, antonyms["antonym"].to_list())
        self.words = Words(dict(vectors.rows()))
        self.action_vectors = self.words(actions)

        clips = kept(split).select(CLIP_KEY).unique().sort(CLIP_KEY)
        self.manifest = Manifest.read(features)
        views = [name for draws in self.manifest.views.values() for name in draws]
        self._arrays = {
            name: read_features(features / name, clips.rows())
            for name in self.manifest.streams + views
        }
        self._latest: dict[tuple[tuple[str, ...], str | None], Clips] = {}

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

    def widths(self, streams: tuple[str, ...]) -> dict[str, int]:
        return {name: self._arrays[name][0].shape[1] for name in streams}

    def clips(self, streams: tuple[str, ...], view: str | None = None) -> Clips:
        """Those streams side by side, as seconds x channels. Run after run asks for the same."""
        if (streams, view) not in self._latest:
            self._latest = {key: clips for key, clips in self._latest.items() if key[0] == streams}
            self._latest[streams, view] = self._join(streams, view)
        return self._latest[streams, view]

    def _join(self, streams: tuple[str, ...], view: str | None) -> Clips:
        draws = self.manifest.views[view] if view else [streams[0]]
        length = torch.tensor([len(clip) for clip in self._arrays[draws[0]]])
        widths = list(self.widths(streams).values())
        seconds = np.empty((len(draws), int(length.sum()), sum(widths)), np.float32)
        for draw, table in zip(draws, seconds, strict=True):
            columns = np.split(table, np.cumsum(widths)[:-1], axis=1)
            for stream, out in zip(streams, columns, strict=True):
                np.concatenate(self._in_view(stream, view, draw), out=out)
        return Clips(
            torch.from_numpy(seconds).flatten(0, 1), length.cumsum(0) - length, length, len(draws)
        )

    def _in_view(self, stream: str, view: str | None, draw: str) -> list[NDArray[np.float32]]:
        if view and stream == self.manifest.viewed_stream:
            return self._arrays[draw]
        if view != "fast":
            return self._arrays[stream]
        # Other streams have no views. They keep in step by skipping every other second.
        pairs = zip(self._arrays[stream], self._arrays[draw], strict=True)
        return [
            plain[np.minimum(2 * np.arange(len(fast)), len(plain) - 1)] for plain, fast in pairs
        ]

    @cached_property
    def _sha256(self) -> dict[str, str]:
        digests = {name: hashlib.sha256() for name in self._arrays}
        for name, digest in digests.items():
            for clip in self._arrays[name]:
                digest.update(str(clip.shape).encode())
                digest.update(clip.data)
        return {name: digest.hexdigest() for name, digest in digests.items()}

    @cached_property
    def _words_sha256(self) -> str:
        texts = sorted(self.words.vector_of)
        return hashlib.sha256(str(texts).encode() + self.words(texts).numpy().tobytes()).hexdigest()

    def identity(self, regime: str, streams: tuple[str, ...], views: tuple[str, ...]) -> object:
        """All that a run on this part of the data can see."""
        names = [*streams, *(draw for view in views for draw in self.manifest.views[view])]
        return [
            [(name, self._sha256[name]) for name in names],
            [self.vocabulary.actions, self.vocabulary.adverbs, self.vocabulary.antonyms],
            self._words_sha256,
            {role: rows.listed() for role, rows in self.regimes[regime].items()},
        ]
