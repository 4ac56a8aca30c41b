"""Reads subtitles as short passages, with a time for each word."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from pipeline.datasets.captions.cues import Cue, clock_seconds, read_cues
from pipeline.storage.files import EncodingError
from pipeline.storage.schemas import CAPTIONS
from pipeline.video import youtube
from pipeline.video.folder import FILE_SCHEME, VIDEO_SUFFIXES

SUFFIXES = frozenset({".vtt", ".srt"})
LONG_PAUSE_SECONDS = 3
MAX_PASSAGE_WORDS = 40  # Automatic subtitles have no full stops.
LAST_WORD_SECONDS = 1  # The last cue often outlasts the video.

_WORD_TIME = re.compile(r"<((?:\d+:)?\d\d:\d\d+\.\d+)>")
_NOT_SPEECH = re.compile(r"</?[a-zA-Z][^<>]*>|\{\\[^{}]*\}|\[[^\[\]]*\]:?|♪|^\s*-(?!\d)")
_HIGHLIGHT = re.compile(r"<(?:u|b|i|font|c)\b[^<>]*>")
_ORDER_OF_PREFERENCE = (".vtt", ".srt", ".json", ".tsv")


class Word(NamedTuple):
    text: str
    seconds: float


def _words_in_markup(markup: str) -> list[str]:
    text = html.unescape(_NOT_SPEECH.sub("", _WORD_TIME.sub("", markup)))
    return text.replace(">>", " ").split()


def _words_in_cue(cue: Cue) -> list[str]:
    return [word for line in cue.lines for word in _words_in_markup(line)]


def _timed_by_highlights(run: list[Cue]) -> Cue:
    """Merges cues that show the same words, each with a different word highlighted."""
    words = _words_in_cue(run[0])
    starts: dict[int, float] = {}
    for cue in run:
        markup = "\n".join(cue.lines)
        if highlight := _HIGHLIGHT.search(markup):
            before = _words_in_cue(cue._replace(lines=markup[: highlight.start()].split("\n")))
            starts.setdefault(len(before), cue.start_seconds)
    timed = [
        f"<00:00:{starts[n]:06.3f}>{word}" if n and n in starts else word
        for n, word in enumerate(words)
    ]
    return Cue(run[0].start_seconds, run[-1].end_seconds, [" ".join(timed)])


def _without_highlighting(cues: list[Cue]) -> Iterator[Cue]:
    """Turns each run of cues with a moving highlight into one cue that has word times."""
    runs: list[list[Cue]] = []
    for cue in cues:
        last = runs[-1][-1] if runs else cue
        is_soon = cue.start_seconds <= last.end_seconds + LONG_PAUSE_SECONDS
        if runs and is_soon and _words_in_cue(cue) == _words_in_cue(last):
            runs[-1].append(cue)
        else:
            runs.append([cue])
    for run in runs:
        markup = "".join(line for cue in run for line in cue.lines)
        if len(run) > 1 and _HIGHLIGHT.search(markup) and not _WORD_TIME.search(markup):
            yield _timed_by_highlights(run)
        else:
            yield from run


def _without_growing(cues: Iterator[Cue]) -> Iterator[Cue]:
    """Keeps only the new word where a line grows, as in "Now", "Now we", "Now we fold"."""
    shown: list[str] = []
    shown_until = 0.0
    for cue in cues:
        words = _words_in_cue(cue)
        follows = abs(cue.start_seconds - shown_until) < 0.1
        has_grown = len(cue.lines) == 1 and follows and shown and words[:-1] == shown
        shown = words
        shown_until = cue.end_seconds
        yield cue._replace(lines=words[-1:]) if has_grown else cue


def _timed_words(cues: Iterator[Cue]) -> Iterator[Word]:
    """Yields each word once. Words with no time of their own are spread evenly over their cue."""
    shown: list[list[str]] = []
    shown_until = 0.0
    for cue in cues:
        lines = [line for line in cue.lines if _words_in_markup(line)]
        texts = list(map(_words_in_markup, lines))
        if cue.start_seconds > shown_until + LONG_PAUSE_SECONDS:
            shown = []
        # A rolling cue begins with the lines that the previous cue ended with.
        overlaps = range(min(len(texts), len(shown)) + 1)
        repeated = max(n for n in overlaps if texts[:n] == shown[len(shown) - n :])
        shown = texts
        shown_until = cue.end_seconds

        parts = _WORD_TIME.split("\n".join(lines[repeated:]))
        times = [cue.start_seconds, *map(clock_seconds, parts[1::2]), cue.end_seconds]
        for markup, (start, end) in zip(parts[::2], pairwise(times), strict=True):
            words = [word for line in markup.split("\n") for word in _words_in_markup(line)]
            for place, word in enumerate(words):
                yield Word(word, start + (end - start) * place / len(words))


def _passages(words: list[Word]) -> Iterator[list[Word]]:
    """Cuts at full stops and long pauses. A very long passage is cut at its longest late pause."""
    passage: list[Word] = []
    for word in words:
        if passage and (
            passage[-1].text.rstrip("\"')")[-1:] in (".", "!", "?")
            or word.seconds - passage[-1].seconds > LONG_PAUSE_SECONDS
        ):
            yield passage
            passage = []
        passage.append(word)
        if len(passage) > MAX_PASSAGE_WORDS:
            pauses = [after.seconds - before.seconds for before, after in pairwise(passage)]
            cut = 1 + max(range(len(pauses) // 2, len(pauses)), key=pauses.__getitem__)
            yield passage[:cut]
            passage = passage[cut:]
    if passage:
        yield passage


def _source(name: Path, youtube_ids: bool) -> tuple[str, str]:
    """Returns the video's id and address, from a name like `Title [ID].en.vtt` or `a.mp4.srt`."""
    stem = re.sub(r"(?i)\.(en|eng|english)([-_]\w+)*$", "", name.with_suffix("").as_posix())
    if Path(stem).suffix.lower() in VIDEO_SUFFIXES:
        stem = stem.rpartition(".")[0]
    # yt-dlp's way of naming shows that a video is on YouTube. A bare name may be private.
    video_id = youtube.id_in_title(stem)
    if video_id and (youtube_ids or youtube.looks_like_id(video_id)):
        return video_id, youtube.WATCH + video_id
    if youtube_ids and re.fullmatch(youtube.ID, stem):
        return stem, youtube.WATCH + stem
    return stem, FILE_SCHEME + stem


def one_for_each_video(files: list[Path], folder: Path) -> list[Path]:
    """Drops repeats. Whisper writes several formats, and yt-dlp several variants of English."""
    chosen: dict[str, Path] = {}
    for file in sorted(files, key=lambda file: _ORDER_OF_PREFERENCE.index(file.suffix.lower())):
        chosen.setdefault(_source(file.relative_to(folder), youtube_ids=False)[0], file)
    return list(chosen.values())


def read_subtitles(
    files: Iterable[Path], folder: Path, youtube_ids: bool, counts: Counter[str]
) -> pd.DataFrame:
    """Returns a CAPTIONS table, and adds the files and their cues to `counts`.

    A file's path within `folder` names its video.
    """
    return CAPTIONS.of(
        row for file in files for row in _rows(file, file.relative_to(folder), youtube_ids, counts)
    )


def _rows(
    path: Path, name: Path, youtube_ids: bool, counts: Counter[str]
) -> Iterator[dict[str, Any]]:
    video_id, url = _source(name, youtube_ids)
    # This clip is the whole video. Mining later gives each pair a clip of its own.
    clip = {"clip_id": video_id, "video_id": video_id, "url": url, "caption": ""}
    counts["files"] += 1
    try:
        cues, rejected = read_cues(path)
    except EncodingError:
        counts[f"cannot be decoded ({name})"] += 1
        yield clip | {"dropped": "unreadable"}
        return
    counts["cues"] += len(cues) + rejected
    counts["cues with no speech"] += sum(not _words_in_cue(cue) for cue in cues)
    if rejected:
        counts[f"cues with bad times ({name})"] += rejected
    yield from [clip | {"dropped": "bad_cue"}] * rejected

    words = list(_timed_words(_without_growing(_without_highlighting(cues))))
    if not words and not rejected:
        yield clip | {"dropped": "empty"}
    for passage in _passages(words):
        yield clip | {
            "start_seconds": passage[0].seconds,
            "end_seconds": passage[-1].seconds + LAST_WORD_SECONDS,
            "caption": " ".join(word.text for word in passage),
            "word_seconds": [word.seconds for word in passage],
        }
