"""A study's features as DVC tracks them: for each stream, NPY shards and a Parquet index."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import UserError
from pipeline.files import atomic, write_json
from pipeline.tables import FEATURE_INDEX, FORMAT_VERSION

Clip = tuple[str, str]  # dataset, clip_id
ROWS_PER_SHARD = 16_384  # 64 MB of I3D.


@dataclass(frozen=True)
class Manifest:
    """Which folders of shards there are."""

    streams: list[str]
    viewed_stream: str | None
    views: dict[str, list[str]]  # The draws of each kind of view of that stream,
    why_no_views: str | None  # or the reason why there are none.

    def write(self, features: Path) -> None:
        write_json(features / "manifest.json", {"format_version": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def read(cls, features: Path) -> Self:
        fields = json.loads((features / "manifest.json").read_bytes())
        if fields.pop("format_version") != FORMAT_VERSION:
            raise UserError(f"{features} was written by a later release. Upgrade.")
        return cls(**fields)


class ShardWriter:
    def __init__(self, folder: Path, identity: Mapping[str, object]) -> None:
        self._folder, self._identity = folder, identity
        self._index: list[tuple[str, str, str, int, int]] = []
        self._pending: list[NDArray[np.float32]] = []
        self._shards = self._filled = 0

    def add(self, clip: Clip, rows: NDArray[np.float32]) -> None:
        self._index.append((*clip, f"{self._shards:05d}.npy", self._filled, len(rows)))
        self._pending.append(rows)
        self._filled += len(rows)
        if self._filled >= ROWS_PER_SHARD:
            self._flush()

    def _flush(self) -> None:
        with atomic(self._folder / f"{self._shards:05d}.npy") as partial:
            np.save(partial, np.concatenate(self._pending))
        self._pending, self._shards, self._filled = [], self._shards + 1, 0

    def finish(self) -> None:
        if self._pending:
            self._flush()
        write_json(
            self._folder / "stream.json", {"format_version": FORMAT_VERSION, **self._identity}
        )
        FEATURE_INDEX.write(FEATURE_INDEX.of(self._index), self._folder / "index.parquet")


def read_features(folder: Path, clips: Sequence[Clip]) -> list[NDArray[np.float32]]:
    """Seconds x width for each clip, as views of the files on disk."""
    index = FEATURE_INDEX.read(folder / "index.parquet")
    shards = {name: np.load(folder / name, mmap_mode="r") for name in index["shard"].unique()}
    places = {(dataset, clip_id): place for dataset, clip_id, *place in index.iter_rows()}
    return [
        shards[name][first : first + rows] for name, first, rows in map(places.__getitem__, clips)
    ]
