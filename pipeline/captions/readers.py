"""Any supported caption file, or a folder of them, as a CAPTIONS table."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from pipeline import sheets
from pipeline.captions import subtitles
from pipeline.captions.native import read_native
from pipeline.captions.table import read_table
from pipeline.errors import UserError
from pipeline.published import read_annotations
from pipeline.tables import CAPTIONS, drop

# Real captions stay under 500 characters, and the parser's memory grows with length.
MAX_CAPTION_CHARACTERS = 5000

_SUFFIXES = {
    **dict.fromkeys(["vatex", "msrvtt", "activitynet"], frozenset({".json"})),
    "subtitles": subtitles.SUFFIXES,
    "table": frozenset(sheets.LAYOUTS) - {".txt"},  # In a folder, that is usually a note.
}
_SUFFIXES["auto"] = frozenset().union(*_SUFFIXES.values())


def _files(path: Path, layout: str) -> list[Path]:
    if not path.is_dir():
        return [path]
    # Hidden files, Excel's lock files and yt-dlp's metadata lie beside the real ones.
    return [
        file
        for file in sorted(path.rglob("*"))
        if file.suffix.lower() in _SUFFIXES[layout]
        and (file.parent == path or file.suffix.lower() in subtitles.SUFFIXES)
        and not any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
        and not file.name.endswith(".info.json")
    ]


def _read_file(file: Path, name: Path, layout: str, use_labels: bool) -> pl.DataFrame:
    if layout == "auto":
        suffix = file.suffix.lower()
        if suffix not in _SUFFIXES[layout] | {".txt"}:
            raise UserError(
                f"{file} is none of {', '.join(sorted(_SUFFIXES[layout]))}. Convert it."
            )
        if suffix != ".json":
            layout = "subtitles" if suffix in subtitles.SUFFIXES else "table"
    if layout == "subtitles":
        return CAPTIONS.of(subtitles.read_subtitles(file, name))
    if layout == "table":
        return CAPTIONS.completed(read_table(file, use_labels))
    return read_native(file, layout)


def _checked(table: pl.DataFrame) -> pl.DataFrame:
    text, is_caption = pl.col("caption"), pl.col("action").is_null()
    start, end = pl.col("start_seconds"), pl.col("end_seconds")
    table = table.with_columns(text.str.replace_all(r"[\s\x1c-\x1f]+", " ").str.strip_chars())
    table = drop(table, pl.col("video_id").is_null(), "clip_not_listed")
    table = drop(table, (start < 0) | (end <= start), "bad_span")
    table = drop(table, is_caption & (text == ""), "empty")
    return drop(table, is_caption & (text.str.len_chars() > MAX_CAPTION_CHARACTERS), "too_long")


def read_by_file(path: Path, layout: str, use_labels: bool = True) -> Iterator[pl.DataFrame]:
    """A table for each file, none of them with its `dataset`."""
    rows = 0
    for file in _files(path, layout):
        name = file.relative_to(path if path.is_dir() else path.parent)
        table = _checked(_read_file(file, name, layout, use_labels))
        rows += table.height
        yield table
    if not rows:
        kinds = ", ".join(sorted(_SUFFIXES[layout]))
        raise UserError(f"{path} holds no captions. Name a file ({kinds}), or a folder of them.")


def read_captions(path: Path, layout: str, dataset: str) -> pl.DataFrame:
    """The `annotations` layout is a folder of ready labels, which are kept as they are."""
    if layout == "annotations":
        table = CAPTIONS.completed(read_annotations(path))
    else:
        table = pl.concat(read_by_file(path, layout))
    return table.with_columns(dataset=pl.lit(dataset))
