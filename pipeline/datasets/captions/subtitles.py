"""Subtitles as short passages, with a time for each word."""

import html
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.datasets.captions.cues import Cue, clock_seconds, read_cues
from pipeline.storage.files import EncodingError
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


def _spoken(markup: str) -> list[str]:
    text = html.unescape(_NOT_SPEECH.sub("", _WORD_TIME.sub("", markup)))
    return text.replace(">>", " ").split()


def _said(cue: Cue) -> list[str]:
    return [word for line in cue.lines for word in _spoken(line)]


def _timed_by_highlights(run: list[Cue]) -> Cue:
    """One cue from several that show the same words, each with another of them highlighted."""
    words, starts = _said(run[0]), dict[int, float]()
    for cue in run:
        if found := _HIGHLIGHT.search(markup := "\n".join(cue.lines)):
            before = _said(cue._replace(lines=markup[: found.start()].split("\n")))
            starts.setdefault(len(before), cue.start_seconds)
    timed = [
        f"<00:00:{starts[n]:06.3f}>{word}" if n and n in starts else word
        for n, word in enumerate(words)
    ]
    return Cue(run[0].start_seconds, run[-1].end_seconds, [" ".join(timed)])


def _without_highlighting(cues: list[Cue]) -> Iterator[Cue]:
    runs: list[list[Cue]] = []
    for cue in cues:
        last = runs[-1][-1] if runs else None
        if (
            last
            and _said(cue) == _said(last)
            and cue.start_seconds <= last.end_seconds + LONG_PAUSE_SECONDS
        ):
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
    """Some programs show a line word by word: "Now", "Now we", "Now we fold"."""
    shown: list[str] = []
    shown_until = 0.0
    for cue in cues:
        said, follows = _said(cue), abs(cue.start_seconds - shown_until) < 0.1
        has_grown = len(cue.lines) == 1 and follows and shown and said[:-1] == shown
        shown, shown_until = said, cue.end_seconds
        yield cue._replace(lines=said[-1:]) if has_grown else cue


def _words(cues: list[Cue]) -> Iterator[Word]:
    shown: list[list[str]] = []
    shown_until = 0.0
    for cue in cues:
        lines = [line for line in cue.lines if _spoken(line)]
        texts = list(map(_spoken, lines))
        # A rolling cue begins with the lines that the last one ended with.
        if cue.start_seconds > shown_until + LONG_PAUSE_SECONDS:
            shown = []
        old = max(
            n
            for n in range(min(len(texts), len(shown)) + 1)
            if texts[:n] == shown[len(shown) - n :]
        )
        shown, shown_until = texts, cue.end_seconds

        parts = _WORD_TIME.split("\n".join(lines[old:]))
        times = [cue.start_seconds, *map(clock_seconds, parts[1::2]), cue.end_seconds]
        for markup, (start, end) in zip(parts[::2], pairwise(times), strict=True):
            words = [word for line in markup.split("\n") for word in _spoken(line)]
            for place, word in enumerate(words):
                yield Word(word, start + (end - start) * place / len(words))


def _passages(words: list[Word]) -> Iterator[list[Word]]:
    """Cuts at full stops and long pauses, and failing those at the longest pause there is."""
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
    """The video's id and address, from a name such as `Title [id].en.vtt` or `talk.mp4.srt`."""
    stem = re.sub(r"(?i)\.(en|eng|english)([-_]\w+)*$", "", name.with_suffix("").as_posix())
    if Path(stem).suffix.lower() in VIDEO_SUFFIXES:
        stem = stem.rpartition(".")[0]
    if found := re.search(rf"\[({youtube.ID})\]$|^({youtube.ID})$", stem):
        video_id = found[1] or found[2]
        # yt-dlp's way of naming shows that a video is on YouTube. A bare name may be private.
        if youtube_ids or (found[1] and youtube.looks_like_id(video_id)):
            return video_id, youtube.WATCH + video_id
    return stem, FILE_SCHEME + stem


def one_for_each_video(files: list[Path], folder: Path) -> list[Path]:
    """Whisper writes the same words in several formats, and yt-dlp in several kinds of English."""
    chosen: dict[str, Path] = {}
    for file in sorted(files, key=lambda file: _ORDER_OF_PREFERENCE.index(file.suffix.lower())):
        chosen.setdefault(_source(file.relative_to(folder), False)[0], file)
    return list(chosen.values())


def read_subtitles(
    path: Path, name: Path, youtube_ids: bool, counts: Counter[str]
) -> Iterator[dict[str, Any]]:
    """Rows of CAPTIONS. `name` is the file's path within the dataset, and names its video.

    `counts` gains the file and its cues.
    """
    video_id, url = _source(name, youtube_ids)
    # Mining gives each pair a clip of its own.
    clip = {"clip_id": video_id, "video_id": video_id, "url": url, "caption": ""}
    counts["files"] += 1
    try:
        cues, rejected = read_cues(path)
    except EncodingError:
        counts[f"cannot be decoded ({name})"] += 1
        yield clip | {"dropped": "unreadable"}
        return
    counts.update(
        {"cues": len(cues) + rejected, "cues with no speech": sum(not _said(cue) for cue in cues)}
    )
    if rejected:
        counts[f"cues with bad times ({name})"] += rejected
    yield from [clip | {"dropped": "bad_cue"}] * rejected

    words = list(_words(list(_without_growing(_without_highlighting(cues)))))
    if not words and not rejected:
        yield clip | {"dropped": "empty"}
    for passage in _passages(words):
        yield clip | {
            "start_seconds": passage[0].seconds,
            "end_seconds": passage[-1].seconds + LAST_WORD_SECONDS,
            "caption": " ".join(word.text for word in passage),
            "word_seconds": [word.seconds for word in passage],
        }
