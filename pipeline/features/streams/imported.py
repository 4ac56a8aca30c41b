"""Features made elsewhere, as an array for each clip: the authors' files, or any others."""

import zipfile
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from pipeline.config.sections import Section
from pipeline.errors import BadClipError, UserError
from pipeline.features.arrays import FeatureArray
from pipeline.storage.files import locate


class ImportedSettings(Section):
    suffix: Annotated[str, Field(pattern=r"^(_\w+)?$")] = ""


class Imported:
    """Reads CLIP_ID + suffix + .npy or .npz, from the folder of the dataset's clips."""

    Settings = ImportedSettings

    def __init__(self, settings: ImportedSettings, key: str) -> None:
        self._suffix = settings.suffix
        self._key = key
        self._first_array: tuple[str, int] | None = None  # Its path and its number of channels.
        self.identity = {"network": "imported", "suffix": settings.suffix}

    def read(self, clip_id: str, arrays: list[str]) -> FeatureArray:
        """The clip's features, from the one of its files `arrays` that has this stream's suffix."""
        stem = clip_id + self._suffix
        paths = [path for path in arrays if Path(path).stem == stem]
        if not paths:
            raise BadClipError("not_in_folder", f"there is no {stem}.npy or {stem}.npz")
        if len(paths) > 1:
            raise UserError(f"{' and '.join(paths)} could each be {stem}. Keep one.")
        rows = _load(locate(paths[0]))
        if self._first_array is None:
            self._first_array = paths[0], rows.shape[1]
        first_path, width = self._first_array
        if rows.shape[1] != width:
            raise UserError(
                f"{self._key}: {paths[0]} has {rows.shape[1]} channels and {first_path} has "
                f"{width}. Arrays must be seconds x channels, from one backbone."
            )
        return rows


def _load(path: Path) -> FeatureArray:
    try:
        with path.open("rb") as file:
            content = np.load(file)
            if isinstance(content, np.lib.npyio.NpzFile):
                if len(content) != 1 and "arr_0" not in content:
                    raise UserError(f"{path} holds {content.files}. Save one, or name it arr_0.")
                content = content["arr_0" if "arr_0" in content else content.files[0]]
        rows = np.atleast_2d(content).astype(np.float32)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise BadClipError("unreadable", f"{path.name}: {error}") from error
    if not rows.size or not np.isfinite(rows).all():
        raise BadClipError("not_finite", f"{path.name} is empty, or holds NaN or infinity")
    # Axes between time and channels hold crops or snippets of the same second.
    return rows.mean(axis=tuple(range(1, rows.ndim - 1)))
