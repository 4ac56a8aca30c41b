"""The one reader of users' tables, for adverbs, captions and classes alike.

It finds the clip that each row names. The caller reads the columns that label it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

import polars as pl

from pipeline.datasets.cells import refuse_mangled
from pipeline.datasets.marks import read_groups, read_sides
from pipeline.datasets.times import read_spans
from pipeline.storage.spreadsheets import Required, Sheet, has_columns, read_sheet
from pipeline.video import youtube
from pipeline.video.folder import FILE_SCHEME, VIDEO_SUFFIXES

_SOURCES = ("clip_id", "youtube_id", "url", "file", "video")
_SOURCE_HEADINGS = {
    "clip_id": ["clip_id", "clip"],
    "youtube_id": ["youtube_id", "yt_id", "ytid"],
    "url": ["url", "video_url", "youtube_url", "link"],
    "file": ["file", "filename", "file_name", "video_file", "path", "file_path", "video_path"],
    "video": ["video_id", "video", "video_name"],
}
_VIDEO_SUFFIX = rf"(?i)(?:{'|'.join(sorted(VIDEO_SUFFIXES)).replace('.', '[.]')})$"
# The clip ids of VATEX and ActivityNet hold their source video and span.
_DATASET_CLIP = rf"^(?:v_)?({youtube.ID})_(\d+)_(\d+)$"
_SAME_SPAN_SECONDS = 1  # ActivityNet's ids round their spans to seconds.


@dataclass(frozen=True)
class LabelColumns:
    """What a kind of table has beside its clips, as `read_sheet` takes it."""

    required: Required
    optional: Sequence[str]
    headings: Mapping[str, Sequence[str]]

    def are_in(self, path: Path) -> bool:
        return has_columns(path, [_SOURCES, *self.required], {**_SOURCE_HEADINGS, **self.headings})


@dataclass(frozen=True)
class LabelTable:
    name: PurePath  # Within its dataset.
    sheet: Sheet
    clips: pl.DataFrame  # For each row: its clip, `split`, `groups` and `origin`.
    columns_read: list[str]
    columns_ignored: list[str]

    def summary(self) -> str:
        read = f"Read {self.clips.height:,} rows of {self.name} ({', '.join(self.columns_read)})."
        ignored = f" Ignored columns: {', '.join(self.columns_ignored)}."
        return read + ignored if self.columns_ignored else read


def read_label_table(
    path: Path, name: PurePath, labels: LabelColumns, youtube_ids: bool = False
) -> LabelTable:
    """With `youtube_ids`, any name of 11 characters is taken for a video on YouTube."""
    headings = {**_SOURCE_HEADINGS, **labels.headings}
    sheet = read_sheet(path, [_SOURCES, *labels.required], labels.optional, headings, True)
    others = [h for h in sheet.rows.columns if h not in (*headings, *labels.optional, "row")]
    refuse_mangled(sheet, *_SOURCES)
    nameless = pl.all_horizontal(pl.col(_SOURCES).is_null())
    sheet.refuse(nameless, next(c for c in _SOURCES if c in sheet.header), "leaves it no video")

    sides, side_headings = read_sides(sheet, others, name)
    groups, group_headings = read_groups(others)
    others = [heading for heading in others if heading not in side_headings + group_headings]
    videos = sheet.rows.select(pl.coalesce(reversed(_SOURCES))).to_series()
    spans = read_spans(sheet, others, videos)
    rows = _with_places(sheet).with_columns(start=spans.start_seconds, end=spans.end_seconds)
    clips = _clips(rows, youtube_ids)
    _refuse_two_meanings(sheet, clips)

    origin = pl.format("{}, row {}", pl.lit(name.as_posix()), "row")
    if "clustered_adverb" in sheet.headings:
        origin = pl.lit(None, pl.String)  # Mined rows may repeat or disagree, as captions do.
    marks = sheet.rows.with_columns(split=sides, groups=groups, origin=origin)
    ignored = [heading for heading in others if heading not in spans.headings]
    read = [heading for heading in sheet.header if heading and heading not in ignored]
    return LabelTable(name, sheet, clips.hstack(marks["split", "groups", "origin"]), read, ignored)


def _as_path(cell: pl.Expr) -> pl.Expr:
    return cell.str.replace_all("\\", "/", literal=True).str.replace(r"^(?:\./)+", "")


def _unsuffixed(name: pl.Expr) -> pl.Expr:
    return name.str.replace(_VIDEO_SUFFIX, "")


def _with_places(sheet: Sheet) -> pl.DataFrame:
    """The columns of sources, with web addresses under `url` and files under `file`."""
    given_id = pl.col("youtube_id")
    is_id = given_id.str.contains(f"^{youtube.ID}$") | youtube.id_in(given_id).is_not_null()
    sheet.refuse(~is_id, "youtube_id", "is not 11 letters, digits, - or _. Restore it as text")
    addresses, files = [], []
    for name in ("url", "file", "video"):  # People put either kind of place under any of these.
        cell = pl.col(name)
        on_youtube = cell.str.contains(youtube.HOST)
        sheet.refuse(on_youtube & youtube.id_in(cell).is_null(), name, "holds no whole video id")
        on_web = on_youtube | cell.str.contains("^(?i)https?://")
        is_file = ~on_web & (cell.str.contains(_VIDEO_SUFFIX) | (name == "file"))
        if name == "url":
            sheet.refuse(~on_web & ~is_file, name, "is neither a web address nor a video file")
        addresses.append(pl.when(on_web).then(cell))
        files.append(pl.when(is_file).then(_as_path(cell)))
    return sheet.rows.select(_SOURCES).with_columns(
        url=pl.coalesce(addresses), file=pl.coalesce(files)
    )


def _with_dataset_clips(rows: pl.DataFrame, youtube_ids: bool) -> pl.DataFrame:
    """Fills in the rows that have nothing but a clip id such as ID_000010_000020."""
    only_clip = pl.all_horizontal(pl.col(_SOURCES[1:]).is_null())
    video, start, end = (
        rows.select(
            pl.when(only_clip).then(pl.col("clip_id").str.extract(_DATASET_CLIP, n))
        ).to_series()
        for n in (1, 2, 3)
    )
    names = video.drop_nulls().unique()
    # By majority, since a few real ids look like words.
    on_youtube = youtube_ids or sum(map(youtube.looks_like_id, names)) > 0.8 * len(names)
    return rows.with_columns(
        pl.coalesce("youtube_id" if on_youtube else "video", video),
        pl.coalesce("start", start.cast(pl.Float64)),
        pl.coalesce("end", end.cast(pl.Float64)),
    )


def _clips(rows: pl.DataFrame, youtube_ids: bool) -> pl.DataFrame:
    clip, given_id, url, file, video = map(pl.col, _SOURCES)
    start, end = pl.col("start"), pl.col("end")
    rows = _with_dataset_clips(rows, youtube_ids)
    only_clip = pl.all_horizontal(pl.col(_SOURCES[1:]).is_null())
    rows = rows.with_columns(
        youtube_id=pl.coalesce(youtube.id_in(given_id), given_id, youtube.id_in(url)),
        start=pl.coalesce(start, pl.when(end > 0).then(0.0)),
        # With no other source, a span can only be a span of the file that has the clip's name.
        file=pl.when(only_clip & pl.coalesce(start, end).is_not_null()).then(clip).otherwise(file),
    )

    named = pl.when(video.ne_missing(url)).then(_as_path(video))
    source = pl.coalesce(given_id, _unsuffixed(pl.coalesce(named, file)), url, _unsuffixed(clip))
    # A name is never guessed to be on YouTube: asking for patient_007 would give it away.
    bare_id = pl.when(youtube_ids).then(named.str.extract(f"^(?:v_)?({youtube.ID})$"))
    has_namesake = file.n_unique().over(_unsuffixed(file)) > 1  # a.mp4 beside a.mov
    cut_or_source = pl.coalesce(pl.when(has_namesake).then(file), _unsuffixed(file), source)
    span = [edge.round(3).cast(pl.String).str.strip_suffix(".0") for edge in (start, end)]
    return rows.select(
        clip_id=pl.coalesce(
            clip, pl.concat_str(cut_or_source, *span, separator="_", ignore_nulls=True)
        ),
        video_id=source,
        url=pl.coalesce(FILE_SCHEME + file, youtube.WATCH + given_id, url, youtube.WATCH + bare_id),
        start_seconds=start,
        end_seconds=end,
    )


def has_another_meaning() -> pl.Expr:
    """Whether a row's clip id was first used for another video or span."""

    def differs(column: str) -> pl.Expr:
        return pl.col(column).ne_missing(pl.col(column).first().over("clip_id"))

    def moves(edge: pl.Expr) -> pl.Expr:
        return (edge - edge.first().over("clip_id")).abs() >= _SAME_SPAN_SECONDS

    return (
        differs("url")
        | (pl.col("url").is_null() & differs("video_id"))
        | moves(pl.col("start_seconds").fill_null(0))
        | moves(pl.col("end_seconds").fill_null(-_SAME_SPAN_SECONDS))
    )


def _refuse_two_meanings(sheet: Sheet, clips: pl.DataFrame) -> None:
    differs = clips.select(has_another_meaning()).to_series()
    column = next(name for name in _SOURCES if name in sheet.header)
    sheet.refuse(pl.lit(differs), column, "an earlier row gives to another video or span")
