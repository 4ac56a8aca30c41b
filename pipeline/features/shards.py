"""A study's features as DVC tracks them: for each stream, NPY shards and a Parquet index."""

import io
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipeline.errors import UserError
from pipeline.storage.files import write_bytes, write_json
from pipeline.storage.schemas import FEATURE_INDEX

Clip = tuple[str, str]  # dataset, clip_id
ROWS_PER_SHARD = 4096  # 16 MB of I3D. Each view holds a shard in memory until it is full.

FORMAT_VERSION = 1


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


def npy_bytes(rows: NDArray[np.float32]) -> memoryview:
    content = io.BytesIO()
    np.save(content, rows)
    return content.getbuffer()


def refuse_other_features(
    holder: str,
    held: Mapping[str, object],
    offered: Mapping[str, object],
    advice: str = "Use the same weights and release, or train it again.",
) -> None:
    """Compares two identities."""
    for key in (key for key in {**offered, **held} if held.get(key) != offered.get(key)):
        raise UserError(
            f"{holder} features whose {key} is {held.get(key)}, and these would have "
            f"{offered.get(key)}. {advice}"
        )


def read_record(record: Path) -> dict[str, Any]:
    """The JSON that an earlier run left there, or nothing. Anybody else's file is refused."""
    if not record.exists():
        return {}
    with suppress(ValueError):
        fields = json.loads(record.read_bytes())
        if isinstance(fields, dict) and "format_version" in fields:
            return fields
    raise not_ours(record)


def not_ours(file: Path) -> UserError:
    return UserError(
        f"{file} is not from `adverbs`, and would be overwritten. Choose another folder."
    )


def claim(record: Path, identity: Mapping[str, object]) -> Callable[[], None]:
    """Refuses to mix features with those that `record` describes. The result writes it, once."""
    ours = {"format_version": FORMAT_VERSION, **identity}
    theirs = read_record(record) or ours
    refuse_other_features(
        f"{record.parent} holds", theirs, ours, "They cannot be mixed, so choose another folder."
    )
    return cache(partial(write_json, record, ours))


def _places_by_clip(index: pd.DataFrame) -> dict[Clip, tuple[str, int, int]]:
    """The shard, first row and number of rows of each clip in a FEATURE_INDEX table."""
    rows = zip(*(index[column].tolist() for column in FEATURE_INDEX.columns), strict=True)
    return {(dataset, clip): (shard, first, count) for dataset, clip, shard, first, count in rows}


class ShardWriter:
    """Adds to a stream's folder. The index changes last, so it never names rows that are gone."""

    @staticmethod
    def record_file(out: Path, stream: str) -> Path:
        return out / stream / "stream.json"

    def __init__(self, out: Path, stream: str, identity: Mapping[str, object]) -> None:
        self._folder = out / stream
        self._record = claim(self.record_file(out, stream), identity)
        earlier = FEATURE_INDEX.read_or_empty(self._folder / "index.parquet")
        self._places = _places_by_clip(earlier)
        self._earlier_shards = set(earlier["shard"])
        self._number = 1 + max((int(Path(name).stem) for name in self._earlier_shards), default=-1)
        self._pending: list[NDArray[np.float32]] = []
        self._filled = 0

    def _holds(self, clip: Clip, rows: NDArray[np.float32]) -> bool:
        if clip not in self._places:
            return False
        name, first, length = self._places[clip]
        try:
            shard = np.load(self._folder / name, mmap_mode="r")
        except (OSError, ValueError, EOFError):
            return False
        return np.array_equal(shard[first : first + length], rows)

    def add(self, clip: Clip, rows: NDArray[np.float32]) -> None:
        if self._holds(clip, rows):
            return
        self._places[clip] = (f"{self._number:05d}.npy", self._filled, len(rows))
        self._pending.append(rows)
        self._filled += len(rows)
        if self._filled >= ROWS_PER_SHARD:
            self._flush()

    def _flush(self) -> None:
        self._record()
        content = npy_bytes(np.concatenate(self._pending))
        write_bytes(self._folder / f"{self._number:05d}.npy", content)
        self._pending, self._number, self._filled = [], self._number + 1, 0

    def finish(self) -> None:
        if self._pending:
            self._flush()
        index = FEATURE_INDEX.of((*clip, *place) for clip, place in self._places.items())
        FEATURE_INDEX.write(index, self._folder / "index.parquet")
        for replaced in self._earlier_shards - set(index["shard"]):
            (self._folder / replaced).unlink(missing_ok=True)


class ShardReader:
    """Some clips of a stream's folder. It holds no file open, so what was read leaves memory."""

    def __init__(self, folder: Path, clips: Sequence[Clip]) -> None:
        places = _places_by_clip(FEATURE_INDEX.read(folder / "index.parquet"))
        self._folder, self._places = folder, [places[clip] for clip in clips]
        self.lengths = np.array([rows for _, _, rows in self._places])
        self.width: int = self.read([0])[0].shape[1] if clips else 0

    def identity(self) -> dict[str, Any]:
        record = json.loads((self._folder / "stream.json").read_bytes())
        return {key: value for key, value in record.items() if key != "format_version"}

    def read(self, positions: Iterable[int]) -> list[NDArray[np.float32]]:
        """Seconds x width for each clip, as views of the files on disk."""
        shard = cache(lambda name: np.asarray(np.load(self._folder / name, mmap_mode="r")))
        places = map(self._places.__getitem__, positions)
        return [shard(name)[first : first + rows] for name, first, rows in places]


def read_features(folder: Path, clips: Sequence[Clip]) -> list[NDArray[np.float32]]:
    return ShardReader(folder, clips).read(range(len(clips)))
