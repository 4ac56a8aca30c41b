"""Features of every clip ever extracted, keyed by what decides them."""

import hashlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pipeline.features.shards import npy_bytes
from pipeline.storage.files import file_sha256, fingerprint, store, write_bytes, write_json
from pipeline.storage.schemas import STORED_FEATURES
from pipeline.storage.tables import records

FORMAT_VERSION = 1


class FeatureStore:
    """One stream's shards: an NPY file of rows, and an index whose arrival marks it complete."""

    def __init__(
        self, identity: dict[str, object], earlier_identity: dict[str, object] | None = None
    ) -> None:
        """What was stored under `earlier_identity` is read too."""
        self._folder = store("features", fingerprint(identity))
        self._identity = identity
        write_json(self._folder / "stream.json", {"format_version": FORMAT_VERSION, **identity})
        self._places: dict[str, tuple[Path, slice]] = {}
        self._unsaved: dict[str, NDArray[np.float32]] = {}
        self.from_first_release: set[str] = set()  # Keys, some of them of misread files.
        if earlier_identity and earlier_identity != identity:
            self._open(earlier_identity)
        self._open(identity)

    def _open(self, identity: dict[str, object]) -> None:
        for index in sorted(self._folder.with_name(fingerprint(identity)).glob("*.parquet")):
            # Both files are named by hashes. A damaged or foreign pair is passed over, and its
            # clips are redone. The earliest indices were named without their stream.
            shard_hash, _, index_hash = index.stem.partition("-")
            shard = index.with_name(f"{shard_hash}.npy")
            rows = [tuple(row.values()) for row in records(STORED_FEATURES.read_or_empty(index))]
            is_ours = index_hash in (fingerprint(rows, identity), fingerprint(rows))
            if is_ours and shard.exists() and file_sha256(shard) == shard_hash:
                if STORED_FEATURES.stored_version(index) == STORED_FEATURES.version:
                    self._register(shard, rows)
                else:
                    rows = [row for row in rows if row[0] not in self]
                    self._register(shard, rows)
                    self.from_first_release.update(key for key, _, _ in rows)

    def _register(self, shard: Path, index: list[tuple[str, int, int]]) -> None:
        for key, first_row, rows in index:
            self._places[key] = shard, slice(first_row, first_row + rows)
            self.from_first_release.discard(key)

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
        content = npy_bytes(np.concatenate(list(self._unsaved.values())))
        shard = self._folder / f"{hashlib.sha256(content).hexdigest()}.npy"
        write_bytes(shard, content)
        path = self._folder / f"{shard.stem}-{fingerprint(index, self._identity)}.parquet"
        STORED_FEATURES.write(STORED_FEATURES.of(index), path)
        self._register(shard, index)
        self._unsaved.clear()
