"""A task's features. They are read one block at a time, so they need not fit in memory."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from numpy.typing import NDArray
from torch import Tensor

from pipeline.compute.threads import cores, in_threads
from pipeline.features.rules.linear import read_rules
from pipeline.features.shards import Clip, Manifest, ShardReader
from pipeline.learning.data.clips import Clips
from pipeline.learning.models.inputs import StreamLayout
from pipeline.storage.files import atomic, fingerprint

SECONDS_PER_BLOCK = 2048
Streams = tuple[str, ...]


class Features:
    """A clip's index is its position in `clips`.

    Each stream has a folder of shards, and so has each draw (random copy) of a view.
    """

    def __init__(self, folder: Path, clips: Sequence[Clip]) -> None:
        self.manifest = Manifest.read(folder)
        self.rules = read_rules(folder)
        self.folder = folder.absolute()
        self._clips = clips
        self._readers: dict[str, ShardReader] = {}
        self._sha256: dict[str, str] = {}

    def __len__(self) -> int:
        return len(self._clips)

    def _reader(self, name: str) -> ShardReader:
        if name not in self._readers:
            self._readers[name] = ShardReader(self.folder / name, self._clips)
        return self._readers[name]

    def widths(self, streams: Streams) -> dict[str, int]:
        return {name: self._reader(name).width for name in streams}

    def identity(self, name: str) -> dict[str, Any]:
        """The settings, weights and versions that produced a stream."""
        return self._reader(name).identity()

    def is_still(self, name: str) -> bool:
        """Whether each of a stream's rows comes from a single frame."""
        identity = self.identity(name)
        return identity.get("network") == "image_model" or identity.get("still") is True

    def lengths(self, name: str) -> Tensor:
        """The number of seconds in each clip."""
        return torch.tensor(self._reader(name).lengths)

    def _blocks(self, name: str, clips: Tensor | None = None) -> Iterator[list[int]]:
        """Splits the clips, all by default, into blocks of about SECONDS_PER_BLOCK."""
        if clips is None:
            clips = torch.arange(len(self))
        block = self.lengths(name)[clips].cumsum(0) // SECONDS_PER_BLOCK
        _, sizes = block.unique_consecutive(return_counts=True)
        return (part.tolist() for part in clips.split(sizes.tolist()) if len(part))

    def _draws(self, streams: Streams, view: str | None) -> list[str]:
        """The folders of a view's draws. Without a view, the first stream sets the lengths."""
        return self.manifest.views[view] if view else [streams[0]]

    def _in_view(
        self, stream: str, view: str | None, draw: str, clips: list[int]
    ) -> list[NDArray[np.float32]]:
        if view and stream == self.manifest.viewed_stream:
            return self._reader(draw).read(clips)
        plain = self._reader(stream).read(clips)
        if view != "fast":
            return plain
        # The other streams have no views. They skip every other second to match the fast one.
        return [
            clip[np.minimum(2 * np.arange(fast_length), len(clip) - 1)]
            for clip, fast_length in zip(plain, self._reader(draw).lengths[clips], strict=True)
        ]

    def _joined(self, streams: Streams, view: str | None, draw: str, clips: list[int]) -> Tensor:
        widths = list(self.widths(streams).values())
        block = torch.empty(int(self._reader(draw).lengths[clips].sum()), sum(widths))
        for stream, columns in zip(streams, block.split(widths, dim=1), strict=True):
            np.concatenate(self._in_view(stream, view, draw, clips), out=columns.numpy())
        return block

    def seconds(
        self, streams: Streams, view: str | None = None, clips: Tensor | None = None
    ) -> Iterator[Tensor]:
        """Yields blocks of seconds x channels, with the streams side by side, draw after draw."""
        for draw in self._draws(streams, view):
            for block in self._blocks(draw, clips):
                yield self._joined(streams, view, draw, block)

    def by_clip(self, streams: Streams, clips: Tensor | None = None) -> Iterator[Sequence[Tensor]]:
        """Yields blocks of clips, each clip as seconds x channels."""
        lengths = self.lengths(streams[0])
        for block in self._blocks(streams[0], clips):
            yield self._joined(streams, None, streams[0], block).split(lengths[block].tolist())

    def _one_row_each(self, streams: Streams, row_of: Callable[[Tensor], Tensor]) -> Tensor:
        rows = torch.empty(len(self), sum(self.widths(streams).values()))
        for clip, seconds in enumerate(chain.from_iterable(self.by_clip(streams))):
            rows[clip] = row_of(seconds)
        return rows

    def means(self, streams: Streams) -> Tensor:
        """Clips x channels: each clip's mean over its seconds."""
        return self._one_row_each(streams, lambda seconds: seconds.mean(dim=0))

    def middles(self, streams: Streams) -> Tensor:
        """Clips x channels: each clip's middle second."""
        return self._one_row_each(streams, lambda seconds: seconds[len(seconds) // 2])

    def sha256(self, streams: Streams, views: Sequence[str] = ()) -> list[tuple[str, str]]:
        """The name and checksum of each of these streams, and of each draw of these views."""
        names = [*streams, *(draw for view in views for draw in self.manifest.views[view])]
        new = sorted(set(names) - self._sha256.keys())
        self._sha256.update(zip(new, in_threads(self._checksum, new, cores()), strict=True))
        return [(name, self._sha256[name]) for name in names]

    def _checksum(self, name: str) -> str:
        reader = self._reader(name)
        digest = hashlib.sha256(reader.lengths.data)
        for clips in self._blocks(name):
            for clip in reader.read(clips):
                digest.update(clip.data)
        return digest.hexdigest()

    def laid_out(
        self, streams: Streams, view: str | None, layout: StreamLayout, tables_dir: Path
    ) -> Clips:
        """The features as attention heads read them. Runs with the same layout share one file."""
        settings = [layout.heads, layout.standardise, layout.mean.tolist(), layout.scale.tolist()]
        path = tables_dir / fingerprint(self.sha256(streams, [view] if view else []), settings)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                with atomic(path) as partial, partial.open("wb") as file:
                    for block in self.seconds(streams, view):
                        file.write(layout(block).numpy().data)
        draws = self._draws(streams, view)
        shape = (layout.heads, layout.head_channels)
        return Clips.mapped(path, shape, self.lengths(draws[0]), len(draws))
