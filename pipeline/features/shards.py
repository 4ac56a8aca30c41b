"""A study's features as DVC tracks them: for each stream, NPY shards and a Parquet index."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pipeline.files import atomic, write_json
from pipeline.tables import FEATURE_INDEX, FORMAT_VERSION

Clip = tuple[str, str]  # dataset, clip_id
ROWS_PER_SHARD = 16_384  # 64 MB of I3D.


def write_shards(
    folder: Path, identity: dict[str, object], clips: Iterable[tuple[Clip, NDArray[np.float32]]]
) -> None:
    index: list[tuple[str, str, str, int, int]] = []
    pending: list[NDArray[np.float32]] = []
    shards = filled = 0

    def flush() -> None:
        with atomic(folder / index[-1][2]) as partial:
            np.save(partial, np.concatenate(pending))
        pending.clear()

    for clip, rows in clips:
        index.append((*clip, f"{shards:05d}.npy", filled, len(rows)))
        pending.append(rows)
        filled += len(rows)
        if filled >= ROWS_PER_SHARD:
            flush()
            shards, filled = shards + 1, 0
    if pending:
        flush()
    write_json(folder / "stream.json", {"format_version": FORMAT_VERSION, **identity})
    FEATURE_INDEX.write(FEATURE_INDEX.of(index), folder / "index.parquet")


def read_features(folder: Path, clips: Sequence[Clip]) -> list[NDArray[np.float32]]:
    """Seconds x width for each clip, as views of the files on disk."""
    index = FEATURE_INDEX.read(folder / "index.parquet")
    shards = {name: np.load(folder / name, mmap_mode="r") for name in index["shard"].unique()}
    places = {(dataset, clip_id): place for dataset, clip_id, *place in index.iter_rows()}
    return [
        shards[name][first : first + rows] for name, first, rows in map(places.__getitem__, clips)
    ]
