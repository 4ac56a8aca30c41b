"""Finds the labelled clips that the rows of another table name, without opening any video.

Two tables rarely spell a path alike. So paths are compared from their ends, without letter case
and without the suffix of a video. Ids and addresses are treated as paths too.
"""

import math
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from posixpath import normpath, splitext
from typing import Any, NamedTuple, Self

import pandas as pd
import pyarrow as pa

from pipeline.datasets.label_table import LabelTable
from pipeline.errors import UserError
from pipeline.storage.schemas import CLIP_KEY
from pipeline.storage.tables import frame_of, records
from pipeline.video.folder import FILE_SCHEME, VIDEO_SUFFIXES

SAME_TIME_SECONDS = 0.051  # This allows for times that were rounded to one decimal.
WHOLE_VIDEO = (0.0, math.inf)
_NAMED_COLUMNS = {"row": pa.int64()} | dict.fromkeys([*CLIP_KEY, "dropped"], pa.string())

Row = dict[str, Any]
Parts = tuple[str, ...]
Span = tuple[float, float]
ClipKey = tuple[str, str]


class _Name(NamedTuple):
    text: str
    parts: Parts
    suffix: str

    @classmethod
    def of(cls, text: str) -> Self:
        path = normpath(unicodedata.normalize("NFKC", text).casefold().replace("\\", "/"))
        stem, suffix = splitext(path)
        if suffix not in VIDEO_SUFFIXES:
            stem, suffix = path, ""
        return cls(text, tuple(re.sub(r"^(?:\.\./|~?/)+", "", stem).split("/")), suffix)

    def fits_suffix(self, other: Self) -> bool:
        return not self.suffix or not other.suffix or self.suffix == other.suffix


@dataclass(eq=False)
class _Source:
    """What one name stands for: a file, a source video or a single clip."""

    name: _Name
    clips: dict[Span, list[ClipKey]] = field(default_factory=dict)
    is_tested: bool = False
    is_named_by_file: bool = False  # Whether its labels gave a file, and not just an id.

    @cached_property
    def _spans(self) -> list[Span]:
        return sorted(self.clips)

    def clips_at(self, span: Span, is_only_span: bool) -> list[ClipKey]:
        """`is_only_span` says that the other table has no other span of this source."""
        start, end = span
        first = bisect_left(self._spans, (start - SAME_TIME_SECONDS, 0))
        last = bisect_right(self._spans, (start + SAME_TIME_SECONDS, math.inf))
        near = self._spans[first:last]
        near = [other for other in near if math.isclose(other[1], end, abs_tol=SAME_TIME_SECONDS)]
        if near:
            return self.clips[span if span in near else near[0]]
        # One table may leave out the times, if that leaves no doubt about the clip.
        labelled = self._spans[0]
        lacks_times = span == WHOLE_VIDEO or (labelled == WHOLE_VIDEO and start == 0)
        return self.clips[labelled] if lacks_times and is_only_span and len(self.clips) == 1 else []


class _Match(NamedTuple):
    source: _Source
    name: _Name
    shared_parts: int

    @property
    def closeness(self) -> tuple[bool, float]:
        """All spellings that are an ending of the source's path are equally close."""
        is_ending = self.shared_parts == len(self.name.parts)
        return self.name.fits_suffix(self.source.name), math.inf if is_ending else self.shared_parts


class _Index:
    """Sources, by each ending of their paths."""

    def __init__(self) -> None:
        self._sources: dict[str, _Source] = {}
        self._by_long_ending: dict[Parts, list[_Source]] = defaultdict(list)
        self._by_short_ending: dict[Parts, list[_Source]] = defaultdict(list)

    def add(self, path: str, own_name: str, span: Span, label: Row) -> None:
        """`own_name` is the end of `path` that the labels gave. Folders above it may differ."""
        if path not in self._sources:
            source = self._sources[path] = _Source(_Name.of(path))
            own_length = len(_Name.of(own_name).parts)
            for length in range(1, len(source.name.parts) + 1):
                endings = self._by_long_ending if length >= own_length else self._by_short_ending
                endings[source.name.parts[-length:]].append(source)
        source = self._sources[path]
        source.clips.setdefault(span, []).append((label["dataset"], label["clip_id"]))
        source.is_tested |= label["is_tested"]
        source.is_named_by_file |= local_file(label) is not None

    def find(self, text: str, place: str) -> _Match | None:
        """The source with the longest shared ending. walk/1.mp4 never finds run/1.mp4."""
        name = _Name.of(text)
        endings = [name.parts[first:] for first in range(len(name.parts))]
        options = [(ending, self._by_long_ending.get(ending)) for ending in endings]
        options.insert(1, (name.parts, self._by_short_ending.get(name.parts)))
        for ending, sources in options:
            if sources:
                return _Match(_best_source(sources, name, place), name, len(ending))
        return None


def _best_source(sources: list[_Source], name: _Name, place: str) -> _Source:
    def rank(source: _Source) -> tuple[bool, bool, bool]:
        has_same_case = name.text.rpartition("/")[2] in source.name.text
        return name.fits_suffix(source.name), has_same_case, source.is_tested

    best = max(map(rank, sources))
    first, *others = (source for source in sources if rank(source) == best)
    if others and first.is_tested:
        raise UserError(
            f"{place}: {name.text} could be {first.name.text} or {others[0].name.text}. "
            "Give more of its path."
        )
    return first


def local_file(row: Row) -> str | None:
    """The file that a row of a table names, if it names one."""
    url = row["url"] or ""
    return url.removeprefix(FILE_SCHEME) if url.startswith(FILE_SCHEME) else None


def _span_of(start: float | None, end: float | None) -> Span:
    return start or 0.0, end or math.inf


class LabelledClips:
    """Each labelled clip under all its names: its file, its source video and its id."""

    def __init__(self, clips: Iterable[Row]) -> None:
        """A clip has the clip columns of ANNOTATIONS, `is_tested`, and the keys of a file.

        Those are its full `path`, which may be None, the `file_name` that a table has to give,
        and the span within that file, `file_start` and `file_end`.
        """
        self._files = _Index()
        self._videos = _Index()
        self._ids = _Index()
        for clip in clips:
            if clip["path"]:
                span = _span_of(clip["file_start"], clip["file_end"])
                self._files.add(clip["path"], clip["file_name"], span, clip)
            # The dataset serves as a folder, since two datasets may use the same ids.
            span = _span_of(clip["start_seconds"], clip["end_seconds"])
            if video_id := clip["video_id"]:
                self._videos.add(f"{clip['dataset']}/{video_id}", video_id, span, clip)
            if clip["url"] and not local_file(clip):
                self._videos.add(clip["url"], clip["url"], span, clip)
            self._ids.add(
                f"{clip['dataset']}/{clip['clip_id']}", clip["clip_id"], WHOLE_VIDEO, clip
            )

    def _find(self, row: Row, place: str) -> tuple[_Match, Span] | None:
        """The row's source, and the span that it names there. A clip's id needs no span."""
        # The reader takes an id with a span, and with nothing else, for the name of a file.
        file = local_file(row) if local_file(row) != row["given_id"] else None
        span = _span_of(row["start_seconds"], row["end_seconds"])
        by_id = self._ids, row["given_id"], WHOLE_VIDEO
        if file:
            lookups = [(self._files, file, span), by_id]
            lookups += [(self._videos, file, span), (self._ids, file, span)]
        else:
            lookups = [by_id, (self._videos, row["url"], span)]
            lookups += [(self._videos, row["video_id"], span), (self._files, row["video_id"], span)]
        for index, text, span_there in lookups:
            match = index.find(text, place) if text else None
            # Where both tables name files, only the files decide.
            if match and (index is self._files or not (file and match.source.is_named_by_file)):
                return match, span_there
        return None

    def named_by(self, table: LabelTable) -> pd.DataFrame:
        """The `row` of the table with each clip that it names, or else the reason for none."""
        rows = table.clips[["video_id", "url", "start_seconds", "end_seconds"]].assign(
            given_id=table.sheet.rows["clip_id"], row=table.sheet.rows["row"]
        )
        found = {}
        for row in records(rows):
            if match_and_span := self._find(row, f"{table.sheet.path}, row {row['row']}"):
                found[row["row"]] = match_and_span
        found = _closest_only(found, table)
        spans = defaultdict(set)
        for match, span in found.values():
            spans[match.source].add(span)

        named: list[tuple[Any, ...]] = []
        for number in rows["row"].tolist():
            if number not in found:
                named.append((number, None, None, "unknown_clip"))
                continue
            match, span = found[number]
            if clips := match.source.clips_at(span, len(spans[match.source]) == 1):
                named += [(number, *clip, None) for clip in clips]
            else:
                named.append((number, None, None, "other_span"))
        return frame_of(named, _NAMED_COLUMNS)


def _closest_only(
    found: dict[int, tuple[_Match, Span]], table: LabelTable
) -> dict[int, tuple[_Match, Span]]:
    """A label's 1.mp4 fits both a/1.mp4 and b/1.mp4, and only one of them can be its file."""
    closest: dict[_Source, _Match] = {}
    for match, _ in found.values():
        if match.closeness > closest.setdefault(match.source, match).closeness:
            closest[match.source] = match
    chosen = {}
    for row, (match, span) in found.items():
        best = closest[match.source]
        if match.closeness != best.closeness:
            continue
        shorter = min(len(match.name.parts), len(best.name.parts))
        if match.source.is_tested and match.name.parts[-shorter:] != best.name.parts[-shorter:]:
            raise UserError(
                f"{table.sheet.path}, row {row}: both {match.name.text} and {best.name.text} could "
                f"be the labelled {match.source.name.text}. Remove the rows of the other file."
            )
        chosen[row] = match, span
    return chosen
