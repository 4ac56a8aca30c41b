"""Keeps downloaded clips for good, in a folder for each source video.

A video may be gone tomorrow, so the clips lie outside the study, where `git clean` cannot reach.
"""

import json
import math
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from pipeline.errors import BadClipError
from pipeline.storage.files import atomic, fingerprint, study_root, write_json
from pipeline.video.decode import Span

_FOLDER = "downloads"  # In a CLIPS table, a download's path starts with this.
_FOLDER_IN_STUDY = Path(".store", _FOLDER)  # Release 0.1.0 kept downloads here.


def downloads_folder() -> Path:
    if chosen := os.environ.get("ADVERBS_DOWNLOADS"):
        return study_root() / chosen
    if shared_store := os.environ.get("ADVERBS_STORE"):
        return study_root() / shared_store / _FOLDER
    return platformdirs.user_data_path("pseudo-adverbs") / _FOLDER


def path_in_table(file: Path) -> str:
    return (_FOLDER / file.relative_to(downloads_folder())).as_posix()


def downloaded_file(path: str, study: Path | None = None) -> Path:
    """The file for a path in a CLIPS table. It is not moved, since a study may run older code."""
    name = Path(path).relative_to(_FOLDER)
    in_study = (study or study_root()) / _FOLDER_IN_STUDY / name
    return in_study if in_study.exists() else downloads_folder() / name


def move_downloads_out_of_study() -> None:
    """Moves the downloads of release 0.1.0. A file is deleted only once its copy is complete."""
    old, new = study_root() / _FOLDER_IN_STUDY, downloads_folder()
    if not old.is_dir() or new.resolve() == old.resolve():
        return
    print(f"Moving downloaded clips from {old} to {new}, where `git clean` cannot delete them.")
    for source in sorted(folder for folder in old.iterdir() if folder.is_dir()):
        for file in sorted(path for path in source.iterdir() if path.is_file()):
            if not (target := new / source.name / file.name).exists():
                with atomic(target) as partial:
                    shutil.copy2(file, partial)
            file.unlink()
        if not any(source.iterdir()):
            source.rmdir()
    if not any(old.iterdir()):
        old.rmdir()


@dataclass(frozen=True)
class Source:
    """A video on the web, the spans that are wanted from it, and the folder of its clips."""

    url: str
    spans: tuple[Span, ...]
    folder: Path

    @classmethod
    def of(cls, url: str, spans: Sequence[Span]) -> "Source":
        downloads_folder().mkdir(parents=True, exist_ok=True)
        return cls(url, tuple(spans), downloads_folder() / fingerprint(url))

    def clip_path(self, span: Span) -> Path:
        return self.folder / f"{span.start_seconds:.3f}-{span.end_seconds or math.inf:.3f}.mp4"

    def _too_short_file(self, span: Span) -> Path:
        return self.clip_path(span).with_suffix(".too_short.json")

    def record_gone(self, error: BadClipError) -> None:
        write_json(self.folder / "gone.json", str(error))

    def record_too_short(self, span: Span, error: BadClipError) -> None:
        write_json(self._too_short_file(span), str(error))

    def permanent_failure(self, span: Span) -> BadClipError | None:
        """The recorded reason why asking for this span again would be of no use."""
        files = {"gone": self.folder / "gone.json", "too_short": self._too_short_file(span)}
        for reason, file in files.items():
            if file.exists():
                return BadClipError(reason, json.loads(file.read_bytes()))
        return None

    def lacks(self, span: Span) -> bool:
        return not self.clip_path(span).exists() and not self.permanent_failure(span)

    def record_attempt(self) -> None:
        self.folder.mkdir(exist_ok=True)
        self.folder.touch()

    @property
    def last_attempt_ns(self) -> int:
        """When the video was last asked for, or 0 if it never was."""
        return self.folder.stat().st_mtime_ns if self.folder.exists() else 0
