"""The columns of a label table that say when a clip starts and ends.

Passing over such a column would give the label to the whole video, so unknown ones are refused.
"""

import re
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from pipeline.datasets.cells import read_seconds
from pipeline.errors import UserError
from pipeline.storage.spreadsheets import Sheet

LONGEST_USUAL_SECONDS = 600
# In order of preference.
_EDGE_WORDS = {
    "start": ["start", "begin", "beginning", "onset", "from", "in", "t0"],
    "end": ["end", "stop", "finish", "offset", "to", "until", "till", "out", "t1"],
    "duration": ["duration", "dur", "length"],
}
# These head other things too, such as where a video is from. They count only if they hold times.
_AMBIGUOUS_WORDS = {"from", "in", "to", "out", "offset", "length"}
_MILLISECONDS = r"ms|msecs?|millis|millisec(?:ond)?s?"
_SECONDS = r"s|secs?|seconds?|(?:h+_)?(?:m+_)?ss(?:_ms|_msec)?"  # Also as in "mm:ss".
_HEADING = re.compile(
    r"(?:(?:clip|segment|action|event)_)?(?:(?:time|timestamp|t)_?)??"
    rf"(?P<word>{'|'.join(word for words in _EDGE_WORDS.values() for word in words)}|t2)"
    r"(?:_?(?:time|timestamp)|_at|_t)?"
    rf"(?:_(?:in_)?(?P<unit>{_MILLISECONDS}|{_SECONDS}))?"
)
_SOUNDS_LIKE_TIME = re.compile(
    r"(?:^|_)(?:start|begin|onset|offset|stop|timestamp|timecode|anfang|beginn|debut|début|inicio)"
    r"|(?:^|_)(?:end|ende|ends|fin|from|to|until|t\d?|ts|tc|time|times|frame|span|interval|range"
    r"|ms|msec|sec|second|seconds|minute)(?:_|$)"
)
_COUNTS = re.compile(
    r"(?:^|_)(?:rate|count|per|duration|length|width|height|size|total|date)(?:_|$)"
)
_CLOCK = r"^\d+:\d\d(?:[:;.,]\d+)*$"
_TIME_OR_RANGE = (
    r"^[\[(]?[\d.,:;]+ ?[a-zµ]{0,7}(?:\s*(?:-|\u2013|to|,)\s*[\d.,:]+ ?[a-z]{0,7})?[\])]?$"
)


class _Column(NamedTuple):
    heading: str
    word: str
    unit: str | None

    @property
    def in_milliseconds(self) -> bool:
        return bool(re.fullmatch(_MILLISECONDS, self.unit or ""))


class Spans(NamedTuple):
    start_seconds: pl.Series  # Null for the whole video.
    end_seconds: pl.Series
    headings: list[str]


def _mostly(cells: pl.Series, pattern: str) -> bool:
    filled = cells.drop_nulls()
    return 2 * int(filled.str.contains(pattern).sum()) > len(filled)


def _known_columns(sheet: Sheet, headings: list[str]) -> dict[str, _Column]:
    """The best column for each of start, end and duration that has any."""
    matches = filter(None, map(_HEADING.fullmatch, headings))
    columns = [_Column(found[0], found["word"], found["unit"]) for found in matches]
    words = {column.word for column in columns}
    if {"t1", "t2"} <= words and "t0" not in words:
        columns = [c._replace(word={"t1": "t0", "t2": "t1"}.get(c.word, c.word)) for c in columns]
    columns = [
        column
        for column in columns
        if column.word not in _AMBIGUOUS_WORDS
        or _mostly(sheet.rows[column.heading], _TIME_OR_RANGE)
    ]
    known = {}
    for edge, preferred in _EDGE_WORDS.items():
        if own := [column for column in columns if column.word in preferred]:
            known[edge] = min(own, key=lambda c: (preferred.index(c.word), len(c.heading)))
    if "end" in known or "start" not in known:
        known.pop("duration", None)  # Alone, it is the video's.
    if len(known) == 1 and next(iter(known.values())).word not in ("start", "end"):
        return {}  # A lone onset or offset may be a moment, and not the edge of a span.
    return known


def _look_like_edges(first: pl.Series, second: pl.Series, videos: pl.Series) -> bool:
    """Two rising numbers that have fractions, or that differ within one video."""
    numbers = [c.str.replace(",", ".").cast(pl.Float64, strict=False) for c in (first, second)]
    rows = pl.DataFrame({"first": numbers[0], "second": numbers[1], "video": videos}).drop_nulls()
    if 2 * rows.height <= len(videos) or not (rows["first"] < rows["second"]).all():
        return False
    has_fractions = (rows["first"] % 1 != 0).any() and (rows["second"] > 1).any()
    parts_a_video = all(
        rows[edge, "video"].n_unique() > rows["video"].n_unique() for edge in ("first", "second")
    )
    return has_fractions or parts_a_video


def _unread_times(sheet: Sheet, headings: list[str], videos: pl.Series) -> list[str]:
    rows = sheet.rows
    headings = [h for h in headings if not (h.startswith("note") or _COUNTS.search(h))]
    unread = [
        heading
        for heading in headings
        if _mostly(rows[heading], _CLOCK)
        or (_SOUNDS_LIKE_TIME.search(heading) and _mostly(rows[heading], _TIME_OR_RANGE))
    ]
    for first, second in pairwise(headings):
        if not unread and _look_like_edges(rows[first], rows[second], videos):
            unread = [first, second]
    return unread


def _in_seconds(
    sheet: Sheet, columns: dict[str, _Column], headings: list[str]
) -> dict[str, pl.Expr]:
    units = {column.unit and column.in_milliseconds for column in columns.values()}
    if {None, True} <= units:
        both = " and ".join(column.heading for column in columns.values())
        raise UserError(f"{sheet.path}: only one of {both} says its unit. Say it in both.")
    for heading in {"unit", "units", "time_unit", "time_units"}.intersection(headings):
        is_other = pl.col(heading).str.contains(rf"(?i)^(?:{_MILLISECONDS}|frames?|min.*)$")
        if None in units:
            sheet.refuse(
                is_other,
                heading,
                "is not seconds. Use seconds, or head the times start_ms and end_ms",
            )

    times = read_seconds(sheet, *(column.heading for column in columns.values())) if columns else []
    seconds = dict(zip(columns, times, strict=True))
    for edge, column in columns.items():
        if column.in_milliseconds:
            has_other_unit = pl.col(column.heading).str.contains("[:s]")
            sheet.refuse(has_other_unit, column.heading, "is not a number of milliseconds")
            seconds[edge] = seconds[edge] / 1000
    return seconds


def _refuse_likely_milliseconds(sheet: Sheet, edges: pl.DataFrame, headings: list[str]) -> None:
    length = edges.select((pl.col("end_seconds") - pl.col("start_seconds")).median()).item()
    are_whole = not any(
        edges[heading].str.contains(r":|[.,]\d*[1-9]").any() for heading in headings
    )
    if length and length > LONGEST_USUAL_SECONDS and are_whole:
        raise UserError(
            f"{sheet.path}: its clips would last about {length:,.0f} s each, so the times may be "
            "milliseconds. Head them start_ms and end_ms, or else start_s and end_s."
        )


def read_spans(sheet: Sheet, headings: list[str], videos: pl.Series) -> Spans:
    """From those of the sheet's `headings` that hold times. `videos` names each row's."""
    columns = _known_columns(sheet, headings)
    used = [column.heading for column in columns.values()]
    others = [heading for heading in headings if heading not in used]
    if len(columns) < 2 and (unread := _unread_times(sheet, others, videos)):
        lacking = " and ".join(edge for edge in ("start", "end") if edge not in columns)
        raise UserError(
            f"{sheet.path}: the header has {unread[0]} but lacks {lacking}. Give a span as start "
            f"and end, in seconds. If the labels are for whole videos, head it note_{unread[0]}."
        )

    seconds, nothing = _in_seconds(sheet, columns, others), pl.lit(None, pl.Float64)
    start, end = seconds.get("start", nothing), seconds.get("end", nothing)
    if "duration" in columns:
        end = start + seconds["duration"]
        columns["end"] = columns.pop("duration")
    if len(columns) == 2:
        is_half = pl.col(used[0]).is_null() != pl.col(used[1]).is_null()
        for heading in used:
            fault = "leaves half a span. Give both times, or neither for the whole video"
            sheet.refuse(is_half & pl.col(heading).is_null(), heading, fault)
    if "start" in columns:
        sheet.refuse(start < 0, columns["start"].heading, "is before the video begins")
    if "end" in columns:
        sheet.refuse(end <= start.fill_null(0), columns["end"].heading, "is not after the start")
    edges = sheet.rows.with_columns(start_seconds=start, end_seconds=end)
    if not any(column.unit for column in columns.values()):
        _refuse_likely_milliseconds(sheet, edges, used)
    return Spans(edges["start_seconds"], edges["end_seconds"], used)
