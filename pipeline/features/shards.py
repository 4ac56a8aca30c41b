"""Folders of features. Each stream has NPY shards and a Parquet index, or one file per clip."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from pipeline.errors import UserError
from pipeline.features.arrays import FeatureArray, npy_bytes
from pipeline.features.identity import IDENTITY_FILE, read_identity, refuse_other_features
from pipeline.storage.files import write_bytes, write_json
from pipeline.storage.schemas import FEATURE_INDEX

Clip = tuple[str, str]  # dataset, clip_id

FORMAT_VERSION = 1
ROWS_PER_SHARD = 4096  # 16 MB of I3D. Each view holds a shard in memory until it is full.
MANIFEST_FILE = "manifest.json"
INDEX_FILE = "index.parquet"


@dataclass(frozen=True)
class Manifest:
    """Lists the streams and views in a folder of shards."""

    streams: list[str]
    viewed_stream: str | None  # The stream that has augmented views.
    views: dict[str, list[str]]  # The folders of each kind of view, one for each draw.
    why_no_views: str | None

    def write(self, features: Path) -> None:
        write_json(features / MANIFEST_FILE, {"format_version": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def read(cls, features: Path) -> Self:
        fields = json.loads((features / MANIFEST_FILE).read_bytes())
        if fields.pop("format_version") != FORMAT_VERSION:
            raise UserError(f"{features} was written by a later release. Upgrade.")
        return cls(**fields)


def foreign_file_error(file: Path) -> UserError:
    return UserError(
        f"{file} is not from `adverbs`, and would be overwritten. Choose another folder."
    )


def read_our_json(file: Path) -> dict[str, Any]:
    """The JSON that an earlier run wrote, or {} if there is none. Any other file is refused."""
    if not file.exists():
        return {}
    with suppress(ValueError):
        fields = json.loads(file.read_bytes())
        if isinstance(fields, dict) and "format_version" in fields:
            return fields
    raise foreign_file_error(file)


class FeatureWriter(ABC):
    """Adds one stream's features to the folder `out`. Each subclass is one layout of files."""

    identity_name: ClassVar[str]  # The file under `out` that holds the identity of {stream}.
    has_index: ClassVar[bool]  # Whether a manifest lists the streams, and an index the clips.

    def __init__(self, out: Path, stream: str, identity: Mapping[str, object]) -> None:
        """Refuses a folder that holds this stream with another identity."""
        self._out = out
        self._stream = stream
        self._identity = {"format_version": FORMAT_VERSION, **identity}
        self._identity_file = out / self.identity_name.format(stream=stream)
        if earlier := read_our_json(self._identity_file):
            holder = f"{self._identity_file.parent} holds"
            advice = "They cannot be mixed, so choose another folder."
            refuse_other_features(holder, earlier, self._identity, advice)

    def _write_array(self, file: Path, array: FeatureArray) -> None:
        if not self._identity_file.exists():
            write_json(self._identity_file, self._identity)
        write_bytes(file, npy_bytes(array))

    @classmethod
    def stored_identity(cls, out: Path, stream: str) -> dict[str, Any]:
        """The identity that an earlier run wrote for this stream, or {} if there is none."""
        return read_our_json(out / cls.identity_name.format(stream=stream))

    @staticmethod
    @abstractmethod
    def data_files(out: Path, stream: str, clip_ids: Iterable[str]) -> list[Path]:
        """The files that writing these clips could replace."""

    @abstractmethod
    def add(self, clip: Clip, rows: FeatureArray) -> None: ...

    def finish(self) -> None:  # noqa: B027  Not every layout holds rows back.
        """Writes what is still in memory."""


class PerClipWriter(FeatureWriter):
    """Writes one file for each clip and stream, as other research code expects."""

    identity_name = "{stream}.json"
    has_index = False

    @staticmethod
    def data_files(out: Path, stream: str, clip_ids: Iterable[str]) -> list[Path]:
        return [out / f"{clip_id}_{stream}.npy" for clip_id in clip_ids]

    def add(self, clip: Clip, rows: FeatureArray) -> None:
        self._write_array(self._out / f"{clip[1]}_{self._stream}.npy", rows)


class _Location(NamedTuple):
    shard: str
    first_row: int
    rows: int

    def within(self, shard: FeatureArray) -> FeatureArray:
        return shard[self.first_row : self.first_row + self.rows]


def _locations(index: pd.DataFrame) -> dict[Clip, _Location]:
    """Where a FEATURE_INDEX table says that each clip is."""
    rows = zip(*(index[column].tolist() for column in FEATURE_INDEX.columns), strict=True)
    return {(dataset, clip_id): _Location(*location) for dataset, clip_id, *location in rows}


class ShardWriter(FeatureWriter):
    """Writes shards. The index is written last, so it never names rows that do not exist."""

    identity_name = "{stream}/" + IDENTITY_FILE
    has_index = True

    @staticmethod
    def data_files(out: Path, stream: str, clip_ids: Iterable[str]) -> list[Path]:
        return [out / stream / INDEX_FILE, *(out / stream).glob("[0-9]*.npy")]

    def __init__(self, out: Path, stream: str, identity: Mapping[str, object]) -> None:
        super().__init__(out, stream, identity)
        self._folder = out / stream
        self._locations = _locations(FEATURE_INDEX.read_or_empty(self._folder / INDEX_FILE))
        self._earlier_shards = {location.shard for location in self._locations.values()}
        self._start_shard(1 + max((int(Path(s).stem) for s in self._earlier_shards), default=-1))

    def _start_shard(self, number: int) -> None:
        self._number = number
        self._shard = f"{number:05d}.npy"
        self._pending: list[FeatureArray] = []
        self._pending_rows = 0

    def _write_shard(self) -> None:
        self._write_array(self._folder / self._shard, np.concatenate(self._pending))
        self._start_shard(self._number + 1)

    def _already_holds(self, clip: Clip, rows: FeatureArray) -> bool:
        if clip not in self._locations:
            return False
        location = self._locations[clip]
        try:
            shard = np.load(self._folder / location.shard, mmap_mode="r")
        except (OSError, ValueError, EOFError):
            return False
        return np.array_equal(location.within(shard), rows)

    def add(self, clip: Clip, rows: FeatureArray) -> None:
        if self._already_holds(clip, rows):
            return
        self._locations[clip] = _Location(self._shard, self._pending_rows, len(rows))
        self._pending.append(rows)
        self._pending_rows += len(rows)
        if self._pending_rows >= ROWS_PER_SHARD:
            self._write_shard()

    def finish(self) -> None:
        if self._pending:
            self._write_shard()
        index = FEATURE_INDEX.of((*clip, *location) for clip, location in self._locations.items())
        FEATURE_INDEX.write(index, self._folder / INDEX_FILE)
        for unused in self._earlier_shards - set(index["shard"]):
            (self._folder / unused).unlink(missing_ok=True)


class ShardReader:
    """Reads some clips of one stream. It keeps no file open, so what was read leaves memory."""

    def __init__(self, folder: Path, clips: Sequence[Clip]) -> None:
        locations = _locations(FEATURE_INDEX.read(folder / INDEX_FILE))
        self._folder = folder
        self._locations = [locations[clip] for clip in clips]
        self.lengths = np.array([location.rows for location in self._locations])
        self.width: int = self.read([0])[0].shape[1] if clips else 0

    def identity(self) -> dict[str, Any]:
        return read_identity(self._folder)

    def read(self, positions: Iterable[int]) -> list[FeatureArray]:
        """The features of the clips at these positions, as views of the files on disk."""
        locations = [self._locations[position] for position in positions]
        shards = {
            name: np.asarray(np.load(self._folder / name, mmap_mode="r"))
            for name in {location.shard for location in locations}
        }
        return [location.within(shards[location.shard]) for location in locations]


def read_features(folder: Path, clips: Sequence[Clip]) -> list[FeatureArray]:
    """A seconds x channels array for each (dataset, clip_id), from one stream's folder."""
    return ShardReader(folder, clips).read(range(len(clips)))
