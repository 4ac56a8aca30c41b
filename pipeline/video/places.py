"""Where the pixels of a row of CLIPS are, and a name for them."""

from pathlib import Path
from typing import Any

from pipeline.files import fingerprint, locate, store
from pipeline.video.decode import Span


def clip_key(clip: dict[str, Any]) -> str:
    """Names a row of a CLIPS table by its pixels, wherever its file lies."""
    return fingerprint(
        clip["sha256"], clip["start_seconds"], clip["end_seconds"], *clip["box"] or ()
    )


def source_of(clip: dict[str, Any]) -> tuple[Path, Span]:
    path = store() / clip["path"] if clip["origin"] == "store" else locate(clip["path"])
    return path.absolute(), Span(clip["start_seconds"] or 0.0, clip["end_seconds"], clip["box"])
