"""The features of every clip that was ever extracted, keyed by everything that decides them."""

import hashlib
from pathlib import Path

import numpy as np

from pipeline.features.arrays import FeatureArray, npy_bytes
from pipeline.storage.files import file_sha256, fingerprint, store, write_bytes, write_json
from pipeline.storage.schemas import STORED_FEATURES

FORMAT_VERSION = 1

Identity = dict[str, object]
IndexRow = tuple[str, int, int]  # A clip's key, its first row and its number of rows.


class FeatureStore:
    """The stored features of one view, by clip key.

    Each save writes an NPY shard and then its index, so a shard with an index is complete.
    """

    def __init__(self, identity: Identity, earlier_identity: Identity | None = None) -> None:
        """It also reads what release 0.1.0 stored under `earlier_identity`."""
        self._folder = store("features", fingerprint(identity))
        self._identity = identity
        write_json(self._folder / "stream.json", {"format_version": FORMAT_VERSION, **identity})
        self._locations: dict[str, tuple[Path, slice]] = {}
        self._unsaved: dict[str, FeatureArray] = {}
        # The keys that only release 0.1.0 has stored. It decoded some videos wrongly.
        self.from_first_release: set[str] = set()
        if earlier_identity and earlier_identity != identity:
            self._open(earlier_identity)
        self._open(identity)

    def _open(self, identity: Identity) -> None:
        """Skips a shard or index that does not match its hash, so its clips are extracted again."""
        for file in sorted(self._folder.with_name(fingerprint(identity)).glob("*.parquet")):
            shard_hash, _, index_hash = file.stem.partition("-")
            shard = file.with_name(f"{shard_hash}.npy")
            table = STORED_FEATURES.read_or_empty(file)
            index = list(zip(*(table[column].tolist() for column in table), strict=True))
            if index_hash != fingerprint(index, identity):
                continue
            if not shard.exists() or file_sha256(shard) != shard_hash:
                continue
            if STORED_FEATURES.stored_version(file) == STORED_FEATURES.version:
                self._register(shard, index)
            else:
                index = [row for row in index if row[0] not in self]
                self._register(shard, index)
                self.from_first_release.update(key for key, _, _ in index)

    def _register(self, shard: Path, index: list[IndexRow]) -> None:
        for key, first_row, rows in index:
            self._locations[key] = shard, slice(first_row, first_row + rows)
            self.from_first_release.discard(key)

    def __contains__(self, key: str) -> bool:
        return key in self._locations

    def __getitem__(self, key: str) -> FeatureArray:
        shard, rows = self._locations[key]
        return np.array(np.load(shard, mmap_mode="r")[rows])

    def add(self, key: str, rows: FeatureArray) -> None:
        """The rows can be read after the next `save`."""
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
