"""Where the pixels of a row of CLIPS are, and a name for them."""

from pathlib import Path
from typing import Any

from pipeline.storage.files import fingerprint, locate
from pipeline.video.decode import Span
from pipeline.video.download.archive import downloaded_file


def clip_key(clip: dict[str, Any]) -> str:
    """Names a row of a CLIPS table by its pixels, wherever its file lies."""
    return fingerprint(
        clip["sha256"], clip["start_seconds"], clip["end_seconds"], *clip["box"] or ()
    )


def file_of(origin: str, path: str, study: Path | None = None) -> Path:
    if origin == "store":
        return downloaded_file(path, study)
    return study / Path(path).expanduser() if study else locate(path)


def source_of(clip: dict[str, Any]) -> tuple[Path, Span]:
    return file_of(clip["origin"], clip["path"]).absolute(), Span(
        clip["start_seconds"] or 0.0, clip["end_seconds"], clip["box"], clip["stated_rate"]
    )
