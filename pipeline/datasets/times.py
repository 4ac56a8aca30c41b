"""Finds and reads the columns of a label table that say when a clip starts and ends.

Ignoring such a column would give its label to the whole video. So a column that looks like times
is refused if it cannot be read.
"""

import math
import re
from itertools import pairwise
from typing import NamedTuple

import pandas as pd

from pipeline.datasets.cells import read_seconds
from pipeline.errors import UserError
from pipeline.storage.spreadsheets import Sheet

MAX_PLAUSIBLE_CLIP_SECONDS = 600
# Each list is in order of preference.
_HEADING_WORDS = {
    "start": ["start", "begin", "beginning", "onset", "from", "in", "t0"],
    "end": ["end", "stop", "finish", "offset", "to", "until", "till", "out", "t1"],
    "duration": ["duration", "dur", "length"],
}
# These words have other uses, such as where a video is from. They count only above times.
_AMBIGUOUS_WORDS = {"from", "in", "to", "out", "offset", "length"}
_MILLISECONDS = r"ms|msecs?|millis|millisec(?:ond)?s?"
_SECONDS = r"s|secs?|seconds?|(?:h+_)?(?:m+_)?ss(?:_ms|_msec)?"  # Also as in "mm:ss".
_HEADING = re.compile(
    r"(?:(?:clip|segment|action|event)_)?(?:(?:time|timestamp|t)_?)??"
    rf"(?P<word>{'|'.join(word for words in _HEADING_WORDS.values() for word in words)}|t2)"
    r"(?:_?(?:time|timestamp)|_at|_t)?"
    rf"(?:_(?:in_)?(?P<unit>{_MILLISECONDS}|{_SECONDS}))?"
)
_SUGGESTS_TIME = re.compile(
    r"(?:^|_)(?:start|begin|onset|offset|stop|timestamp|timecode|anfang|beginn|debut|début|inicio)"
    r"|(?:^|_)(?:end|ende|ends|fin|from|to|until|t\d?|ts|tc|time|times|frame|span|interval|range"
    r"|ms|msec|sec|second|seconds|minute)(?:_|$)"
)
_SUGGESTS_OTHER_NUMBER = re.compile(
    r"(?:^|_)(?:rate|count|per|duration|length|width|height|size|total|date)(?:_|$)"
)
_CLOCK = r"\d+:\d\d(?:[:;.,]\d+)*"
_TIME_OR_RANGE = (
    r"[\[(]?[\d.,:;]+ ?[a-zµ]{0,7}(?:\s*(?:-|\u2013|to|,)\s*[\d.,:]+ ?[a-z]{0,7})?[\])]?"
)


class _TimeColumn(NamedTuple):
    heading: str
    word: str
    unit: str | None

    @property
    def in_milliseconds(self) -> bool:
        return bool(re.fullmatch(_MILLISECONDS, self.unit or ""))


class Spans(NamedTuple):
    """The times of each row, and the headings that were read. A whole video has missing times."""

    start_seconds: pd.Series
    end_seconds: pd.Series
    headings: list[str]


def _mostly_match(cells: pd.Series, pattern: str) -> bool:
    return bool(2 * cells.str.fullmatch(pattern).sum() > cells.count())


def _time_columns(sheet: Sheet, headings: list[str]) -> dict[str, _TimeColumn]:
    """Returns the best column for "start", "end" and "duration", where there is one."""
    matches = filter(None, map(_HEADING.fullmatch, headings))
    columns = [_TimeColumn(match[0], match["word"], match["unit"]) for match in matches]
    words = {column.word for column in columns}
    if {"t1", "t2"} <= words and "t0" not in words:
        columns = [c._replace(word={"t1": "t0", "t2": "t1"}.get(c.word, c.word)) for c in columns]
    columns = [
        column
        for column in columns
        if column.word not in _AMBIGUOUS_WORDS
        or _mostly_match(sheet.rows[column.heading], _TIME_OR_RANGE)
    ]
    best = {}
    for role, preferred in _HEADING_WORDS.items():
        if choices := [column for column in columns if column.word in preferred]:
            best[role] = min(choices, key=lambda c: (preferred.index(c.word), len(c.heading)))
    if "end" in best or "start" not in best:
        best.pop("duration", None)  # Without a start, it is the duration of the video.
    if len(best) == 1 and next(iter(best.values())).word not in ("start", "end"):
        return {}  # A single onset or offset may be a moment, and not one end of a span.
    return best


def _look_like_a_span(first: pd.Series, second: pd.Series, videos: pd.Series) -> bool:
    """Whether two columns hold rising numbers that have fractions, or vary within one video."""
    start, end = (
        pd.to_numeric(cells.str.replace(",", "."), errors="coerce") for cells in (first, second)
    )
    rows = pd.DataFrame({"start": start, "end": end, "video": videos}).dropna()
    if 2 * len(rows) <= len(videos) or not (rows["start"] < rows["end"]).all():
        return False
    has_fractions = (rows["start"] % 1 != 0).any() and (rows["end"] > 1).any()
    vary_within_a_video = (rows.groupby("video").nunique() > 1).any().all()
    return bool(has_fractions or vary_within_a_video)


def _suspected_time_heading(sheet: Sheet, headings: list[str], videos: pd.Series) -> str | None:
    """Returns the first of `headings` whose column seems to hold times."""
    rows = sheet.rows
    headings = [
        h for h in headings if not (h.startswith("note") or _SUGGESTS_OTHER_NUMBER.search(h))
    ]
    for heading in headings:
        if _mostly_match(rows[heading], _CLOCK):
            return heading
        if _SUGGESTS_TIME.search(heading) and _mostly_match(rows[heading], _TIME_OR_RANGE):
            return heading
    for first, second in pairwise(headings):
        if _look_like_a_span(rows[first], rows[second], videos):
            return first
    return None


def _refuse_unclear_units(sheet: Sheet, columns: list[_TimeColumn], others: list[str]) -> None:
    if all(column.unit for column in columns):
        return
    if any(column.in_milliseconds for column in columns):
        both = " and ".join(column.heading for column in columns)
        raise UserError(f"{sheet.path}: only one of {both} says its unit. Say it in both.")
    for heading in {"unit", "units", "time_unit", "time_units"}.intersection(others):
        sheet.refuse(
            sheet.rows[heading].str.fullmatch(rf"{_MILLISECONDS}|frames?|min.*", case=False),
            heading,
            "is not seconds. Use seconds, or name the time columns start_ms and end_ms",
        )


def _read_times(sheet: Sheet, columns: dict[str, _TimeColumn]) -> dict[str, pd.Series]:
    """Returns each column in seconds."""
    times = read_seconds(sheet, *(column.heading for column in columns.values()))
    seconds = dict(zip(columns, times, strict=True))
    for role, column in columns.items():
        if column.in_milliseconds:
            has_other_unit = sheet.rows[column.heading].str.contains("[:s]")
            sheet.refuse(has_other_unit, column.heading, "is not a number of milliseconds")
            # Dividing by 1000 can differ in the last bit, which would change stored clips' keys.
            seconds[role] = seconds[role] * 0.001
    return seconds


def _refuse_likely_milliseconds(sheet: Sheet, spans: Spans) -> None:
    lengths = (spans.end_seconds - spans.start_seconds).dropna()
    are_whole_numbers = not any(
        sheet.rows[heading].str.contains(r":|[.,]\d*[1-9]").any() for heading in spans.headings
    )
    if are_whole_numbers and lengths.median() > MAX_PLAUSIBLE_CLIP_SECONDS:
        raise UserError(
            f"{sheet.path}: its clips would last about {lengths.median():,.0f} s each, so the "
            "times may be milliseconds. Name the columns start_ms and end_ms, or start_s and end_s."
        )


def read_spans(sheet: Sheet, headings: list[str], videos: pd.Series) -> Spans:
    """Reads those of `headings` that hold times. `videos` names the video of each row."""
    columns = _time_columns(sheet, headings)
    used = [column.heading for column in columns.values()]
    others = [heading for heading in headings if heading not in used]
    if len(columns) < 2 and (suspect := _suspected_time_heading(sheet, others, videos)):
        lacking = " and ".join(role for role in ("start", "end") if role not in columns)
        raise UserError(
            f"{sheet.path}: the header has {suspect} but lacks {lacking}. Give a span as start "
            f"and end, in seconds. If the labels are for whole videos, rename it note_{suspect}."
        )
    missing = pd.Series(math.nan, sheet.rows.index)
    if not columns:
        return Spans(missing, missing, [])

    _refuse_unclear_units(sheet, list(columns.values()), others)
    seconds = _read_times(sheet, columns)
    start = seconds.get("start", missing)
    end = seconds.get("end", missing)
    if "duration" in columns:
        end = start + seconds["duration"]
        columns["end"] = columns.pop("duration")
    has_a_time = sheet.rows[used].notna().any(axis="columns")
    for heading in used:
        fault = "leaves half a span. Give both times, or neither for the whole video"
        sheet.refuse(has_a_time & sheet.rows[heading].isna(), heading, fault)
    if "start" in columns:
        sheet.refuse(start < 0, columns["start"].heading, "is before the video begins")
    if "end" in columns:
        sheet.refuse(end <= start.fillna(0), columns["end"].heading, "is not after the start")
    spans = Spans(start, end, used)
    if not any(column.unit for column in columns.values()):
        _refuse_likely_milliseconds(sheet, spans)
    return spans
