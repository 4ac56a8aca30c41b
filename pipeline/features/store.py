"""Features of every clip ever extracted, keyed by what decides them."""

import hashlib
import io
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pipeline.files import atomic, file_sha256, fingerprint, store, write_json
from pipeline.tables import STORED_FEATURES


class FeatureStore:
    """One stream's shards: an NPY file of rows, and an index whose arrival marks it complete."""

    def __init__(self, identity: dict[str, object]) -> None:
        self._folder = store("features", fingerprint(identity))
        write_json(self._folder / "stream.json", identity)
        self._places: dict[str, tuple[Path, slice]] = {}
        self._unsaved: dict[str, NDArray[np.float32]] = {}
        for index in sorted(self._folder.glob("*.parquet")):
            # A shard is named by its hash. A damaged one is passed over, and its clips redone.
            shard = self._folder / f"{index.stem.partition('-')[0]}.npy"
            if shard.exists() and file_sha256(shard) == shard.stem:
                self._register(shard, STORED_FEATURES.read(index).rows())

    def _register(self, shard: Path, index: list[tuple[str, int, int]]) -> None:
        for key, first_row, rows in index:
            self._places[key] = shard, slice(first_row, first_row + rows)

    def __contains__(self, key: str) -> bool:
        return key in self._places

    def __getitem__(self, key: str) -> NDArray[np.float32]:
        shard, rows = self._places[key]
        return np.array(np.load(shard, mmap_mode="r")[rows])

    def add(self, key: str, rows: NDArray[np.float32]) -> None:
        self._unsaved[key] = rows

    def save(self) -> None:
        if not self._unsaved:
            return
        lengths = [len(rows) for rows in self._unsaved.values()]
        starts = np.cumsum([0, *lengths[:-1]]).tolist()
        index = list(zip(self._unsaved, starts, lengths, strict=True))
        content = io.BytesIO()
        np.save(content, np.concatenate(list(self._unsaved.values())))
        shard = self._folder / f"{hashlib.sha256(content.getbuffer()).hexdigest()}.npy"
        with atomic(shard) as partial:
            partial.write_bytes(content.getbuffer())
        path = self._folder / f"{shard.stem}-{fingerprint(index)}.parquet"
        STORED_FEATURES.write(STORED_FEATURES.of(index), path)
        self._register(shard, index)
        self._unsaved.clear()
