"""A task's features, read a block at a time, so that they need not fit in memory."""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from numpy.typing import NDArray
from torch import Tensor

from pipeline.features.shards import Clip, Manifest, ShardReader
from pipeline.learning.data.clips import Clips
from pipeline.learning.models.inputs import StreamLayout
from pipeline.storage.files import atomic, fingerprint

SECONDS_PER_BLOCK = 2048
Streams = tuple[str, ...]


class Features:
    """Clips are numbered by their place in `clips`."""

    def __init__(self, folder: Path, clips: Sequence[Clip]) -> None:
        self.manifest, self.clips = Manifest.read(folder), len(clips)
        views = [name for draws in self.manifest.views.values() for name in draws]
        self._readers = {
            name: ShardReader(folder.absolute() / name, clips)
            for name in self.manifest.streams + views
        }
        self._sha256: dict[str, str] = {}

    def widths(self, streams: Streams) -> dict[str, int]:
        return {name: self._readers[name].width for name in streams}

    def identity(self, name: str) -> dict[str, Any]:
        """The settings, weights and versions behind a stream."""
        return self._readers[name].identity()

    def lengths(self, name: str) -> Tensor:
        return torch.tensor(self._readers[name].lengths)

    def _blocks(self, name: str, clips: Tensor | None = None) -> Iterator[list[int]]:
        clips = torch.arange(self.clips) if clips is None else clips
        block = self.lengths(name)[clips].cumsum(0) // SECONDS_PER_BLOCK
        sizes = block.unique_consecutive(return_counts=True)[1]
        return (part.tolist() for part in clips.split(sizes.tolist()) if len(part))

    def _in_view(
        self, stream: str, view: str | None, draw: str, clips: list[int]
    ) -> list[NDArray[np.float32]]:
        if view and stream == self.manifest.viewed_stream:
            return self._readers[draw].read(clips)
        plain = self._readers[stream].read(clips)
        if view != "fast":
            return plain
        # Other streams have no views. They keep in step by skipping every other second.
        pairs = zip(plain, self._readers[draw].lengths[clips], strict=True)
        return [clip[np.minimum(2 * np.arange(fast), len(clip) - 1)] for clip, fast in pairs]

    def _draws(self, streams: Streams, view: str | None) -> list[str]:
        return self.manifest.views[view] if view else [streams[0]]

    def _joined(self, streams: Streams, view: str | None, draw: str, clips: list[int]) -> Tensor:
        widths = list(self.widths(streams).values())
        block = torch.empty(int(self._readers[draw].lengths[clips].sum()), sum(widths))
        for stream, columns in zip(streams, block.split(widths, dim=1), strict=True):
            np.concatenate(self._in_view(stream, view, draw, clips), out=columns.numpy())
        return block

    def seconds(
        self, streams: Streams, view: str | None = None, clips: Tensor | None = None
    ) -> Iterator[Tensor]:
        """Blocks of seconds x channels, with the streams side by side. A view has each draw's."""
        for draw in self._draws(streams, view):
            for block in self._blocks(draw, clips):
                yield self._joined(streams, view, draw, block)

    def by_clip(self, streams: Streams, clips: Tensor | None = None) -> Iterator[Sequence[Tensor]]:
        """Blocks of clips, each as seconds x channels."""
        lengths = self.lengths(streams[0])
        for block in self._blocks(streams[0], clips):
            yield self._joined(streams, None, streams[0], block).split(lengths[block].tolist())

    def means(self, streams: Streams) -> Tensor:
        """Clips x channels."""
        means = torch.empty(self.clips, sum(self.widths(streams).values()))
        for n, seconds in enumerate(chain.from_iterable(self.by_clip(streams))):
            torch.mean(seconds, dim=0, out=means[n])
        return means

    def sha256(self, streams: Streams, views: Sequence[str] = ()) -> list[tuple[str, str]]:
        names = [*streams, *(draw for view in views for draw in self.manifest.views[view])]
        for name in set(names) - self._sha256.keys():
            reader = self._readers[name]
            digest = hashlib.sha256(reader.lengths.data)
            for clips in self._blocks(name):
                for clip in reader.read(clips):
                    digest.update(clip.data)
            self._sha256[name] = digest.hexdigest()
        return [(name, self._sha256[name]) for name in names]

    def laid_out(
        self, streams: Streams, view: str | None, layout: StreamLayout, tables: Path
    ) -> Clips:
        """As a model's heads read them, in a file of `tables` that all its runs map into memory."""
        settings = [layout.heads, layout.standardise, layout.mean.tolist(), layout.scale.tolist()]
        path = tables / fingerprint(self.sha256(streams, [view] if view else []), settings)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                with atomic(path) as partial, partial.open("wb") as file:
                    for block in self.seconds(streams, view):
                        file.write(layout(block).numpy().data)
        draws = self._draws(streams, view)
        shape = layout.heads, layout.head_channels
        return Clips.mapped(path, shape, self.lengths(draws[0]), len(draws))
