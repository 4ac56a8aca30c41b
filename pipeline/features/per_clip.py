"""Features as a file for each clip and stream, as other research code expects them."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pipeline.features.shards import Clip, claim, npy_bytes
from pipeline.storage.files import write_bytes


class PerClipWriter:
    @staticmethod
    def record_file(out: Path, stream: str) -> Path:
        return out / f"{stream}.json"

    def __init__(self, out: Path, stream: str, identity: Mapping[str, object]) -> None:
        self._out, self._stream = out, stream
        self._record = claim(self.record_file(out, stream), identity)

    def add(self, clip: Clip, rows: NDArray[np.float32]) -> None:
        self._record()
        write_bytes(self._out / f"{clip[1]}_{self._stream}.npy", npy_bytes(rows))

    def finish(self) -> None:
        pass
