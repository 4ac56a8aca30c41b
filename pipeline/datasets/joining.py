"""Makes a dataset of its tables, in which one clip id is one clip and one file has one name."""

import filecmp
import os
import re
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any

import polars as pl

from pipeline.datasets.label_table import LabelTable, has_another_meaning
from pipeline.video.folder import FILE_SCHEME, ClipFolder, is_named_after, stem_of

_CLIP = ["clip_id", "video_id", "url", "start_seconds", "end_seconds"]


def _told_apart(rows: pl.DataFrame) -> pl.DataFrame:
    """Two sheets may each have a clip 1. Such an id gains the name of its sheet."""
    is_shared = pl.col("differs").any().over("clip_id")
    qualified = pl.when(is_shared).then(pl.format("{}/{}", "sheet", "clip_id")).otherwise("clip_id")
    return (
        rows.with_columns(differs=has_another_meaning())
        .with_columns(clip_id=qualified)
        .drop("differs")
    )


def _moved_here(names: list[str], folder: ClipFolder) -> dict[str, str]:
    """Absolute paths, as they are in `folder` if the footage has moved there as a whole."""
    absolute = [name for name in names if re.match(r"/|~/|[A-Za-z]:/", name)]
    if not absolute or any(map(folder.file, absolute)):
        return {}
    folders = zip(*(name.split("/")[:-1] for name in absolute), strict=False)
    shared = list(takewhile(lambda names: len(set(names)) == 1, folders))
    best: dict[str, str] = {}
    for depth in range(1, len(shared) + 1):
        moved = {}
        for name in absolute:
            rest = "/".join(name.split("/")[depth:])
            # If the path is still there, it says which video is meant.
            file = folder.file(rest)
            if file and (not Path(name).is_file() or filecmp.cmp(name, file, shallow=False)):
                moved[name] = rest
        best = max(best, moved, key=len)
    return best


def _in_folder(clip: dict[str, Any], folder: ClipFolder, beside: Path | None) -> dict[str, Any]:
    """A local clip under the path that its file really has. `beside` is its sheet's folder."""
    url = clip["url"]
    if url and not url.startswith(FILE_SCHEME):
        return clip
    names = clip["clip_id"], clip["video_id"], url
    typed = url.removeprefix(FILE_SCHEME) if url else clip["video_id"]
    found = folder.video(*names, within=beside) if beside else None
    if not found and beside and "/" not in typed:
        # It is missing. A file of that name in another folder belongs to another sheet.
        return clip | {"url": f"{FILE_SCHEME}{beside.relative_to(folder.root).as_posix()}/{typed}"}
    if not (found := found or folder.video(*names)):
        return clip

    file, is_whole_source = found
    path = PurePosixPath(file.relative_to(folder.root).as_posix())
    clip = clip | {"url": f"{FILE_SCHEME}{path}"}
    if not is_whole_source:
        clip |= {"start_seconds": None, "end_seconds": None}
    if beside and is_named_after(clip["video_id"], clip["url"]):
        clip["video_id"] = str(
            path.with_name(stem_of(file))
        )  # Other folders may have a file of that name.
    return clip


def _resolved(rows: pl.DataFrame, sheet: Path, folder: ClipFolder) -> pl.DataFrame:
    """A sheet in a subfolder of videos means those that lie beside it."""
    urls = rows["url"].drop_nulls().unique(maintain_order=True)
    files = [url.removeprefix(FILE_SCHEME) for url in urls if url.startswith(FILE_SCHEME)]
    moved = {FILE_SCHEME + a: FILE_SCHEME + b for a, b in _moved_here(files, folder).items()}
    rows = rows.with_columns(pl.col("url").replace(moved)) if moved else rows

    place = Path(os.path.relpath(sheet.parent, folder.root))
    beside = (
        folder.root / place if place.parts and folder.has_videos_in(folder.root / place) else None
    )
    found = {
        clip: tuple(_in_folder(dict(zip(_CLIP, clip, strict=True)), folder, beside).values())
        for clip in dict.fromkeys(rows[_CLIP].iter_rows())
    }
    clips = [found[clip] for clip in rows[_CLIP].iter_rows()]
    return rows.with_columns(pl.DataFrame(clips, rows[_CLIP].schema, orient="row"))


def join_tables(
    tables: list[tuple[LabelTable, pl.DataFrame]], folder: ClipFolder | None
) -> pl.DataFrame:
    """From each table and the columns of its labels. `folder` holds the dataset's clips."""
    paths = {table.name.as_posix(): table.sheet.path for table, _ in tables}
    rows = pl.concat(
        (
            table.clips.hstack(labels).with_columns(sheet=pl.lit(table.name.as_posix()))
            for table, labels in tables
        ),
        how="diagonal_relaxed",
    )
    rows = _told_apart(rows)
    if folder and rows.height:
        sheets = rows.partition_by("sheet", maintain_order=True)
        rows = _told_apart(pl.concat(_resolved(s, paths[s["sheet"][0]], folder) for s in sheets))
    return rows.drop("sheet")
