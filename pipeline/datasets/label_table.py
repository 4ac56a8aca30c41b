"""Reads a user's table of adverbs, captions or classes, and finds the clip that each row names.

The caller reads the columns that label the clip.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path, PurePath

import pandas as pd

from pipeline.datasets.cells import refuse_mangled
from pipeline.datasets.guesses import ANSWER_COLUMNS, holds_guesses
from pipeline.datasets.sides_and_groups import read_groups, read_sides
from pipeline.datasets.times import read_spans
from pipeline.storage.spreadsheets import Required, Sheet, has_columns, read_sheet
from pipeline.video import youtube
from pipeline.video.folder import FILE_SCHEME, VIDEO_SUFFIXES

# The columns that can say which video a row is about, each with the headings that it may have.
_SOURCE_HEADINGS = {
    "clip_id": ["clip_id", "clip"],
    "youtube_id": ["youtube_id", "yt_id", "ytid"],
    "url": ["url", "video_url", "youtube_url", "link"],
    "file": ["file", "filename", "file_name", "video_file", "path", "file_path", "video_path"],
    "video": ["video_id", "video", "video_name"],
}
_SOURCES = tuple(_SOURCE_HEADINGS)
_VIDEO_SUFFIX = rf"(?i)(?:{'|'.join(sorted(VIDEO_SUFFIXES)).replace('.', '[.]')})$"
# The clip ids of VATEX and ActivityNet hold their source video and span.
_DATASET_CLIP_ID = rf"^(?:v_)?(?P<video>{youtube.ID})_(?P<start>[0-9]+)_(?P<end>[0-9]+)$"
_SAME_SPAN_SECONDS = 1  # ActivityNet's ids round their spans to seconds.


@dataclass(frozen=True)
class LabelColumns:
    """The columns that hold the labels in one kind of table, in the form `read_sheet` takes."""

    required: Required
    optional: Sequence[str]
    headings: Mapping[str, Sequence[str]]

    def are_in(self, path: Path) -> bool:
        return has_columns(path, [_SOURCES, *self.required], {**_SOURCE_HEADINGS, **self.headings})


@dataclass(frozen=True)
class LabelTable:
    """`clips` has the clip, `split`, `groups` and `origin` for each row of `sheet`."""

    name: PurePath  # The table's path within its dataset.
    sheet: Sheet
    clips: pd.DataFrame
    columns_read: list[str]
    columns_ignored: list[str]

    def summary(self) -> str:
        read = f"Read {len(self.clips):,} rows of {self.name} ({', '.join(self.columns_read)})."
        ignored = f" Ignored columns: {', '.join(self.columns_ignored)}."
        return read + ignored if self.columns_ignored else read


def read_label_table(
    path: Path, name: PurePath, labels: LabelColumns, youtube_ids: bool = False
) -> LabelTable:
    """With `youtube_ids`, any video name of 11 characters is read as a YouTube id."""
    headings = {**_SOURCE_HEADINGS, **labels.headings}
    required = [_SOURCES, *labels.required]
    sheet = read_sheet(path, required, labels.optional, headings, with_others=True)
    others = [h for h in sheet.rows.columns if h not in (*headings, *labels.optional, "row")]
    refuse_mangled(sheet, *_SOURCES)
    first_source = next(column for column in _SOURCES if column in sheet.header)
    videos = reduce(pd.Series.fillna, (sheet.rows[column] for column in reversed(_SOURCES)))
    sheet.refuse(videos.isna(), first_source, "leaves the row without a video")

    sides, side_headings = read_sides(sheet, others, name)
    groups, group_headings = read_groups(sheet, others)
    others = [heading for heading in others if heading not in side_headings + group_headings]
    spans = read_spans(sheet, others, videos)
    sources = _read_sources(sheet).assign(start=spans.start_seconds, end=spans.end_seconds)
    clips = _identify_clips(_expand_clip_ids(sources, youtube_ids), youtube_ids)
    fault = "an earlier row gives to another video or span"
    sheet.refuse(reuses_clip_id(clips), first_source, fault)

    origin = f"{name.as_posix()}, row " + sheet.rows["row"].astype("str")
    if "clustered_adverb" in sheet.headings:
        # These rows were mined, so they may repeat or disagree. Having no origin allows that.
        origin = pd.Series(index=origin.index, dtype="str")
    clips = clips.assign(split=sides, groups=groups, origin=origin)
    used = [*spans.headings, *ANSWER_COLUMNS] if holds_guesses(sheet) else spans.headings
    ignored = [heading for heading in others if heading not in used]
    read = [heading for heading in sheet.header if heading and heading not in ignored]
    return LabelTable(name, sheet, clips, read, ignored)


def _as_posix_path(cells: pd.Series) -> pd.Series:
    return cells.str.replace("\\", "/").str.replace(r"^(?:\./)+", "", regex=True)


def _without_suffix(names: pd.Series) -> pd.Series:
    return names.str.replace(_VIDEO_SUFFIX, "", regex=True)


def _read_sources(sheet: Sheet) -> pd.DataFrame:
    """Returns the source columns, with any web address under `url` and any file under `file`."""
    given_id = sheet.rows["youtube_id"]
    bare_id = given_id.where(given_id.str.fullmatch(youtube.ID))
    youtube_id = bare_id.fillna(youtube.id_in(given_id.mask(bare_id.notna())))
    fault = "is not 11 letters, digits, - or _. Restore it as text"
    sheet.refuse(given_id.notna() & youtube_id.isna(), "youtube_id", fault)

    url = file = pd.Series(index=sheet.rows.index, dtype="str")
    for column in ("url", "file", "video"):  # People put addresses and files under any of these.
        cells = sheet.rows[column]
        on_youtube = cells.str.contains(youtube.HOST)
        lacks_id = youtube.id_in(cells.where(on_youtube)).isna()
        sheet.refuse(on_youtube & lacks_id, column, "holds no whole video id")
        on_web = on_youtube | cells.str.match("https?://", case=False)
        is_file = ~on_web & (cells.str.contains(_VIDEO_SUFFIX) | (column == "file"))
        if column == "url":
            fault = "is neither a web address nor a video file"
            sheet.refuse(cells.notna() & ~on_web & ~is_file, column, fault)
        url = url.fillna(cells.where(on_web))
        file = file.fillna(_as_posix_path(cells.where(is_file)))
    youtube_id = youtube_id.fillna(youtube.id_in(url))
    return sheet.rows[["clip_id", "video"]].assign(youtube_id=youtube_id, url=url, file=file)


def _has_only_clip_id(rows: pd.DataFrame) -> pd.Series:
    return rows[["youtube_id", "url", "file", "video"]].isna().all(axis="columns")


def _expand_clip_ids(rows: pd.DataFrame, youtube_ids: bool) -> pd.DataFrame:
    """Gives a video and span to rows that have only a clip id such as ID_000010_000020."""
    parts = rows["clip_id"].where(_has_only_clip_id(rows)).str.extract(_DATASET_CLIP_ID)
    names = parts["video"].dropna().unique()
    # A large majority decides, because a few real YouTube ids look like words.
    on_youtube = youtube_ids or sum(map(youtube.looks_like_id, names)) > 0.8 * len(names)
    parts = parts.astype({"start": float, "end": float})
    return rows.fillna(parts.rename(columns={"video": "youtube_id"}) if on_youtube else parts)


def _as_id_part(seconds: pd.Series) -> pd.Series:
    """Writes 1.5 as "_1.5", 90.0 as "_90", and a missing time as ""."""
    return ("_" + seconds.round(3).astype("str").str.removesuffix(".0")).fillna("")


def _identify_clips(rows: pd.DataFrame, youtube_ids: bool) -> pd.DataFrame:
    """Returns the `clip_id`, `video_id`, `url` and span of each row."""
    end = rows["end"]
    start = rows["start"].mask(rows["start"].isna() & (end > 0), 0.0)
    # With no other source, the span must lie in the file that has the clip's name.
    has_span = start.notna() | end.notna()
    file = rows["file"].mask(_has_only_clip_id(rows) & has_span, rows["clip_id"])
    video_name = _as_posix_path(rows["video"].mask(rows["video"] == rows["url"]))
    video_id = (
        rows["youtube_id"]
        .fillna(_without_suffix(video_name.fillna(file)))
        .fillna(rows["url"])
        .fillna(_without_suffix(rows["clip_id"]))
    )

    url = (FILE_SCHEME + file).fillna(youtube.WATCH + rows["youtube_id"]).fillna(rows["url"])
    # We never guess that a name is on YouTube, because a request for patient_007 would reveal it.
    if youtube_ids:
        bare_id = video_name.str.extract(f"^(?:v_)?({youtube.ID})$", expand=False)
        url = url.fillna(youtube.WATCH + bare_id)

    # The suffix stays in an id only where it is needed, as for a.mp4 beside a.mov.
    stem = _without_suffix(file)
    stems_of_files = stem[~file.duplicated()]
    needs_suffix = stem.isin(stems_of_files[stems_of_files.duplicated()])
    default_id = stem.mask(needs_suffix, file).fillna(video_id)
    clip_id = rows["clip_id"].fillna(default_id + _as_id_part(start) + _as_id_part(end))
    clips = pd.DataFrame({"clip_id": clip_id, "video_id": video_id, "url": url})
    return clips.assign(start_seconds=start, end_seconds=end)


def reuses_clip_id(clips: pd.DataFrame) -> pd.Series:
    """Marks the rows whose clip id was first used for another video or span."""
    video = clips["url"].fillna("named " + clips["video_id"])
    whole_video = {"start_seconds": 0, "end_seconds": -_SAME_SPAN_SECONDS}
    span = clips[list(whole_video)].fillna(whole_video)
    first = span.assign(video=video).groupby(clips["clip_id"], sort=False).transform("first")
    has_moved = ((span - first[span.columns]).abs() >= _SAME_SPAN_SECONDS).any(axis="columns")
    return has_moved | (video != first["video"])
