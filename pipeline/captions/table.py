"""A user's table of captions or ready labels, with YouTube ids, addresses or local files."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from pipeline import youtube
from pipeline.errors import UserError
from pipeline.labels import antonyms_in, read_seconds, refuse_mangled
from pipeline.sheets import Sheet, read_sheet
from pipeline.video.folder import FILE_SCHEME, VIDEO_SUFFIXES

_SOURCES = ("clip_id", "youtube_id", "url", "file", "video")
_UNITS = ("", "_s", "_sec", "_secs", "_seconds")
HEADINGS = {
    "clip_id": ["clip_id", "clip"],
    "youtube_id": ["youtube_id", "yt_id", "ytid"],
    "url": ["url", "video_url", "youtube_url", "link"],
    "file": ["file", "filename", "file_name", "video_file", "path", "file_path", "video_path"],
    "video": ["video_id", "video", "video_name"],
    **{
        edge: [name + unit for name in (edge, f"{edge}_time", f"time_{edge}") for unit in _UNITS]
        for edge in ("start", "end")
    },
    "caption": ["caption", "captions", "sentence", "text", "description"],
    "action": ["clustered_action", "action", "verb"],
    "adverb": ["clustered_adverb", "adverb", "manner"],
}
_TIME_WORDS = {"start", "end", "begin", "stop", "duration", "timestamp"}
_VIDEO_SUFFIX = rf"(?i)(?:{'|'.join(sorted(VIDEO_SUFFIXES)).replace('.', '[.]')})$"
# The datasets' clip ids hold their source video, whose clips have to stay on one side of a split.
_DATASET_CLIP = rf"^(?:v_)?({youtube.ID})_(\d+)_(\d+)$"
_SAME_SPAN_SECONDS = 1  # ActivityNet's ids round their spans to seconds.


def read_table(path: Path, use_labels: bool) -> pl.DataFrame:
    """Columns of CAPTIONS. Without `use_labels`, captions are mined even where there are labels."""
    optional = ["start", "end", "action", "antonym"]
    sheet = read_sheet(path, [_SOURCES, ("caption", "adverb")], optional, HEADINGS)
    clips = _clips(sheet)
    if "adverb" not in sheet.header or (not use_labels and "caption" in sheet.header):
        return clips.with_columns(sheet.rows["caption"].fill_null(""))

    if "action" not in sheet.header:
        raise UserError(f"{path}: the header has adverb but lacks action. Add it.")
    sheet = replace(sheet, rows=sheet.rows.with_columns(_tidied("action", "adverb", "antonym")))
    action, adverb = pl.col("action"), pl.col("adverb")
    needs_action = adverb.is_not_null() | pl.col("caption").is_null()
    sheet.refuse(action.is_null() & needs_action, "action", "a label needs. Fill it in")
    # The lexicon supplies the antonyms that the table does not.
    antonym = adverb.replace_strict(antonyms_in(sheet), default=None, return_dtype=pl.String)
    labels = sheet.rows.select(
        "caption",
        verb=action,
        adverb_word=adverb,
        action=action,
        adverb=pl.when(antonym.is_not_null()).then(adverb),
        antonym=antonym,
    )
    return clips.hstack(labels)


def _tidied(*columns: str) -> pl.Expr:
    """So that "Fold." is no second action beside "fold"."""
    words = pl.col(columns).str.normalize("NFKC").str.to_lowercase()
    return words.str.replace_all(r"\s+", " ").str.strip_chars(" .").replace("", None)


def _clips(sheet: Sheet) -> pl.DataFrame:
    refuse_mangled(sheet, *_SOURCES)
    nameless = pl.all_horizontal(pl.col(_SOURCES).is_null())
    sheet.refuse(nameless, next(c for c in _SOURCES if c in sheet.header), "leaves it no video")
    start, end = _span(sheet)

    clip, video, given_id = pl.col("clip_id"), pl.col("video"), pl.col("youtube_id")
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
        files.append(pl.when(is_file).then(cell.str.replace_all("\\", "/", literal=True)))

    rows = sheet.rows.with_columns(start, end, url=pl.coalesce(addresses), file=pl.coalesce(files))
    url, file, start, end = map(pl.col, ("url", "file", "start", "end"))
    only_clip = pl.all_horizontal(pl.col(_SOURCES[1:]).is_null())
    in_clip_id = [pl.when(only_clip).then(clip.str.extract(_DATASET_CLIP, n)) for n in (1, 2, 3)]
    rows = rows.with_columns(
        youtube_id=pl.coalesce(
            youtube.id_in(given_id), given_id, youtube.id_in(url), in_clip_id[0]
        ),
        start=pl.coalesce(start, in_clip_id[1].cast(pl.Float64), pl.when(end > 0).then(0.0)),
        end=pl.coalesce(end, in_clip_id[2].cast(pl.Float64)),
        # With no other source, a span can only be a span of the file that has the clip's name.
        file=pl.when(only_clip & in_clip_id[0].is_null() & pl.coalesce(start, end).is_not_null())
        .then(clip)
        .otherwise(file),
    )

    def unsuffixed(name: pl.Expr) -> pl.Expr:
        return name.str.replace(_VIDEO_SUFFIX, "")

    named = pl.when(video.ne_missing(url)).then(video.str.replace_all("\\", "/", literal=True))
    source = pl.coalesce(given_id, unsuffixed(pl.coalesce(named, file)), url, unsuffixed(clip))
    bare_id = named.str.extract(f"^(?:v_)?({youtube.ID})$")
    span = [edge.round(3).cast(pl.String).str.strip_suffix(".0") for edge in (start, end)]
    cut_or_source = pl.coalesce(unsuffixed(file), source)
    clips = rows.select(
        clip_id=pl.coalesce(
            clip, pl.concat_str(cut_or_source, *span, separator="_", ignore_nulls=True)
        ),
        video_id=source,
        url=pl.coalesce(FILE_SCHEME + file, youtube.WATCH + given_id, url, youtube.WATCH + bare_id),
        start_seconds=start,
        end_seconds=end,
    )
    _refuse_two_meanings(sheet, clips)
    return clips


def _span(sheet: Sheet) -> list[pl.Expr]:
    # Passing over a column of times would quietly give the whole video for a clip.
    unread = [
        h for h in sheet.header if h not in ("start", "end") and _TIME_WORDS & set(h.split("_"))
    ]
    lacking = [edge for edge in ("start", "end") if edge not in sheet.header]
    if lacking and unread and (unread != ["duration"] or lacking == ["end"]):
        raise UserError(
            f"{sheet.path}: the header has {unread[0]} but lacks {' and '.join(lacking)}. Give a "
            "span as start and end, in seconds, or remove that column to use whole videos."
        )
    start, end = read_seconds(sheet, "start", "end")
    if not lacking:
        for edge, other in [("start", end), ("end", start)]:
            fault = "leaves half a span. Give both times, or neither for the whole video"
            sheet.refuse(pl.col(edge).is_null() & other.is_not_null(), edge, fault)
    sheet.refuse(start < 0, "start", "is before the video begins")
    sheet.refuse(end <= start.fill_null(0), "end", "is not after the start")
    return [start, end]


def _refuse_two_meanings(sheet: Sheet, clips: pl.DataFrame) -> None:
    def moves(edge: pl.Expr) -> pl.Expr:
        return (edge - edge.first().over("clip_id")).abs() >= _SAME_SPAN_SECONDS

    url = pl.col("url")
    differs = clips.select(
        url.ne_missing(url.first().over("clip_id"))
        | moves(pl.col("start_seconds").fill_null(0))
        | moves(pl.col("end_seconds").fill_null(-_SAME_SPAN_SECONDS))
    ).to_series()
    column = next(name for name in _SOURCES if name in sheet.header)
    sheet.refuse(pl.lit(differs), column, "an earlier row gives to another video or span")
