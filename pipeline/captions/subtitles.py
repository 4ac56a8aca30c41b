"""WebVTT and SRT files as short passages, with a time for each word."""

import html
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import pysubs2
import webvtt

from pipeline import youtube
from pipeline.errors import UserError
from pipeline.files import read_text
from pipeline.video.folder import FILE_SCHEME, VIDEO_SUFFIXES

SUFFIXES = frozenset({".vtt", ".srt"})
LONG_PAUSE_SECONDS = 3
MAX_PASSAGE_WORDS = 40  # Automatic subtitles have no full stops.
LAST_WORD_SECONDS = 1  # The last cue often outlasts the video.

_WORD_TIME = re.compile(r"<((?:\d+:)?\d\d:\d\d\.\d+)>")
_NOT_SPEECH = re.compile(r"</?[a-zA-Z][^<>]*>|\{\\[^{}]*\}|\[[^\[\]]*\]|♪|^\s*-(?!\d)")


class Cue(NamedTuple):
    start_seconds: float
    end_seconds: float
    lines: list[str]


class Word(NamedTuple):
    text: str
    seconds: float


def _seconds(clock: str) -> float:
    return sum(float(part) * 60**power for power, part in enumerate(clock.split(":")[::-1]))


def _cues(path: Path) -> list[Cue]:
    text = read_text(path).lstrip().replace("\r\n", "\n").replace("\r", "\n")
    try:
        if text.startswith("WEBVTT"):
            captions = webvtt.from_string(text).captions
            cues = [Cue(_seconds(c.start), _seconds(c.end), c.lines) for c in captions]
        else:
            events = pysubs2.SSAFile.from_string(text, "srt")
            cues = [Cue(e.start / 1000, e.end / 1000, e.text.split(r"\N")) for e in events]
    except (webvtt.errors.MalformedFileError, webvtt.errors.MalformedCaptionError) as error:
        raise UserError(f"{path} is not valid WebVTT: {error}. Mend the file.") from error
    if text and not cues and not text.startswith("WEBVTT"):
        raise UserError(f"{path} is neither WebVTT nor SRT. Mend or remove it.")
    for number, cue in enumerate(cues, 1):
        if cue.end_seconds < cue.start_seconds:
            raise UserError(f"{path}, cue {number}: it ends before it starts. Correct its times.")
    return sorted(cues, key=lambda cue: cue.start_seconds)


def _spoken(markup: str) -> list[str]:
    text = html.unescape(_NOT_SPEECH.sub("", _WORD_TIME.sub("", markup)))
    return text.replace(">>", " ").split()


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
        times = [cue.start_seconds, *map(_seconds, parts[1::2]), cue.end_seconds]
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


def read_subtitles(path: Path, name: Path, youtube_ids: bool) -> Iterator[dict[str, Any]]:
    """Rows of CAPTIONS. `name` is the file's path within the dataset, and names its video."""
    video_id, url = _source(name, youtube_ids)
    cues = _cues(path)
    for passage in _passages(list(_words(cues))):
        yield {
            "clip_id": video_id,  # Mining gives each pair a clip of its own.
            "video_id": video_id,
            "url": url,
            "start_seconds": passage[0].seconds,
            "end_seconds": passage[-1].seconds + LAST_WORD_SECONDS,
            "caption": " ".join(word.text for word in passage),
            "word_seconds": [word.seconds for word in passage],
        }
