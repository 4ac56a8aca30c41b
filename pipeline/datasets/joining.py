"""Joins a dataset's label tables, so that one clip id is one clip and one file has one name."""

import filecmp
import os
import re
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from pipeline.datasets.guesses import holds_guesses
from pipeline.datasets.label_table import LabelTable, reuses_clip_id
from pipeline.errors import UserError
from pipeline.storage.schemas import CAPTIONS
from pipeline.storage.spreadsheets import Sheet
from pipeline.storage.tables import frame_of, records
from pipeline.video.folder import FILE_SCHEME, ClipFolder, is_named_after, stem_of

_CLIP_COLUMNS = ["clip_id", "video_id", "url", "start_seconds", "end_seconds"]


def _with_unique_clip_ids(rows: pd.DataFrame) -> pd.DataFrame:
    """Two tables may each have a clip 1. Such an id gets its table's name as a prefix."""
    is_reused = rows["clip_id"].isin(rows.loc[reuses_clip_id(rows), "clip_id"])
    prefixed = rows["table"] + "/" + rows["clip_id"]
    return rows.assign(clip_id=rows["clip_id"].mask(is_reused, prefixed))


def _is_same_video(first: Path, second: Path) -> bool:
    return first.samefile(second) or filecmp.cmp(first, second, shallow=False)


def _relocated_urls(urls: list[str], folder: ClipFolder) -> dict[str, str]:
    """Maps absolute paths to paths in `folder`, if the footage has moved there as a whole."""
    names = [url.removeprefix(FILE_SCHEME) for url in urls if url.startswith(FILE_SCHEME)]
    absolute = [name for name in names if re.match(r"/|~/|[A-Za-z]:/", name)]
    if not absolute or any(map(folder.file, absolute)):
        return {}
    levels = zip(*(name.split("/")[:-1] for name in absolute), strict=False)
    shared_levels = list(takewhile(lambda level: len(set(level)) == 1, levels))
    best: dict[str, str] = {}
    for depth in range(1, len(shared_levels) + 1):
        moved = {}
        for name in absolute:
            relative = "/".join(name.split("/")[depth:])
            file = folder.file(relative)
            # If the absolute path still exists, only a file with the same bytes can replace it.
            if file and (not Path(name).is_file() or _is_same_video(Path(name), file)):
                moved[FILE_SCHEME + name] = FILE_SCHEME + relative
        best = max(best, moved, key=len)
    return best


def _with_real_path(
    clip: dict[str, Any], folder: ClipFolder, subfolder: Path | None
) -> dict[str, Any]:
    """Gives a local clip the path that its file really has. `subfolder` is searched first."""
    url = clip["url"]
    if url and not url.startswith(FILE_SCHEME):
        return clip
    names = clip["clip_id"], clip["video_id"], url
    typed_name = url.removeprefix(FILE_SCHEME) if url else clip["video_id"]
    match = folder.video(*names, within=subfolder) if subfolder else None
    if not match and subfolder and "/" not in typed_name:
        # The file is missing. One of that name in another folder belongs to another table.
        prefix = subfolder.relative_to(folder.root).as_posix()
        return clip | {"url": f"{FILE_SCHEME}{prefix}/{typed_name}"}
    match = match or folder.video(*names)
    if not match:
        return clip

    file, is_whole_source = match
    named = Path(typed_name)
    if named.is_absolute() and named.is_file() and not _is_same_video(named, file):
        raise UserError(
            f"A table names {named}, which is outside {folder.root} and differs from {file}. "
            "Move it into that folder under a new name, and correct the table."
        )
    path = PurePosixPath(file.relative_to(folder.root).as_posix())
    clip = clip | {"url": f"{FILE_SCHEME}{path}"}
    if not is_whole_source:
        clip |= {"start_seconds": None, "end_seconds": None}
    if subfolder and is_named_after(clip["video_id"], clip["url"]):
        # Other folders may have a file of the same name, so the id includes the folder.
        clip["video_id"] = str(path.with_name(stem_of(file)))
    return clip


def _with_short_ids(clip: dict[str, Any]) -> dict[str, Any]:
    """Names a clip by its path in the folder, as a typed sheet does, not by an absolute path."""
    long_id = clip["video_id"]
    if not is_named_after(long_id, clip["url"]):
        return clip
    path = PurePosixPath(clip["url"].removeprefix(FILE_SCHEME))
    short_id = str(path.with_name(PurePosixPath(long_id).name))
    return clip | {"video_id": short_id, "clip_id": clip["clip_id"].replace(long_id, short_id, 1)}


def _with_real_paths(rows: pd.DataFrame, sheet: Sheet, folder: ClipFolder) -> pd.DataFrame:
    """Finds the files of one table. A table in a subfolder of videos means the files beside it."""
    moved = _relocated_urls(rows["url"].dropna().unique().tolist(), folder)
    relative = Path(os.path.relpath(sheet.path.parent, folder.root))
    is_among_videos = relative.parts and folder.has_videos_in(folder.root / relative)
    subfolder = folder.root / relative if is_among_videos else None

    groups = rows.groupby(_CLIP_COLUMNS, sort=False, dropna=False)
    clips = (
        _with_real_path(clip | {"url": moved.get(clip["url"], clip["url"])}, folder, subfolder)
        for clip in records(groups.head(1)[_CLIP_COLUMNS])
    )
    if holds_guesses(sheet):
        clips = (_with_short_ids(clip) for clip in clips)
    distinct = frame_of(clips, {name: CAPTIONS.columns[name] for name in _CLIP_COLUMNS})
    return rows.assign(**distinct.take(groups.ngroup()).set_axis(rows.index))


def join_tables(
    tables: list[tuple[LabelTable, pd.DataFrame]], folder: ClipFolder | None
) -> pd.DataFrame:
    """Takes each table with the columns of its labels. `folder` holds the dataset's clips."""
    sheets = {table.name.as_posix(): table.sheet for table, _ in tables}
    parts = [table.clips.assign(**labels, table=table.name.as_posix()) for table, labels in tables]
    rows = _with_unique_clip_ids(pd.concat(parts, ignore_index=True))
    if folder and not rows.empty:
        by_table = rows.groupby("table", sort=False)
        parts = [_with_real_paths(part, sheets[name], folder) for name, part in by_table]
        rows = _with_unique_clip_ids(pd.concat(parts, ignore_index=True))
    return rows.drop(columns="table")
