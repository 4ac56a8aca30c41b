"""Reads the cues of a subtitle file: WebVTT, SRT, or the JSON or TSV that Whisper writes."""

import json
import re
from pathlib import Path
from typing import NamedTuple

import pysubs2
import webvtt
from pysubs2.formats.subrip import SubripFormat

from pipeline.errors import UserError
from pipeline.storage.files import read_text

_WHISPER_TSV_HEADER = "start\tend\ttext"
_WHISPER_SUFFIXES = (".tsv", ".json")
_TIMING_LINE = re.compile(r"(?m)^.*\d.*-->.*$")


class Cue(NamedTuple):
    start_seconds: float
    end_seconds: float
    lines: list[str]


def clock_seconds(clock: str) -> float:
    return sum(float(part) * 60**power for power, part in enumerate(clock.split(":")[::-1]))


def is_from_whisper(path: Path) -> bool:
    if path.suffix.lower() not in _WHISPER_SUFFIXES:
        return False
    content = path.read_bytes()
    if path.suffix.lower() == ".tsv":
        return content.splitlines()[:1] == [_WHISPER_TSV_HEADER.encode()]
    return bool(re.search(rb'"segments"\s*:\s*\[\s*\{[^\]]*?"start"', content))


def _whisper_cues(path: Path, text: str) -> list[Cue]:
    try:
        if text.startswith(_WHISPER_TSV_HEADER):  # Its times are milliseconds.
            rows = (line.split("\t", 2) for line in text.splitlines()[1:] if line.strip())
            return [
                Cue(float(start) / 1000, float(end) / 1000, [line]) for start, end, line in rows
            ]
        segments = json.loads(text)["segments"]
        return [Cue(float(s["start"]), float(s["end"]), [str(s["text"])]) for s in segments]
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is not in Whisper's format: {error}. Fix the file.") from error


def _webvtt_cues(path: Path, text: str) -> list[Cue]:
    blocks: list[str] = []
    for block in re.split(r"\n{2,}", text):
        is_stray_text = "-->" not in block and not block.startswith(("NOTE", "STYLE", "REGION"))
        if is_stray_text and blocks and "-->" in blocks[-1]:
            blocks[-1] += f"\n{block}"  # An empty line within a cue is not allowed, but occurs.
        else:
            blocks.append(block)
    try:
        captions = webvtt.from_string("\n\n".join(blocks)).captions
    except (webvtt.errors.MalformedFileError, webvtt.errors.MalformedCaptionError) as error:
        raise UserError(f"{path} is not valid WebVTT: {error}. Fix the file.") from error
    return [Cue(clock_seconds(c.start), clock_seconds(c.end), c.lines) for c in captions]


def _has_bad_times(block: str) -> bool:
    lines = _TIMING_LINE.findall(block)
    return any(len(SubripFormat.TIMESTAMP.findall(line)) != 2 for line in lines)


def _srt_cues(path: Path, text: str) -> list[Cue]:
    # pysubs2 would add the words of a cue with bad times to the cue before it.
    blocks = [block for block in re.split(r"\n\s*\n", text) if not _has_bad_times(block)]
    events = pysubs2.SSAFile.from_string("\n\n".join(blocks), "srt", keep_html_tags=True)
    if text and not events and not _TIMING_LINE.search(text):
        raise UserError(f"{path} is neither WebVTT nor SRT. Fix or remove it.")
    return [Cue(e.start / 1000, e.end / 1000, e.text.split(r"\N")) for e in events]


def read_cues(path: Path) -> tuple[list[Cue], int]:
    """Returns the cues in order of time, and the number of cues whose times could not be read."""
    text = read_text(path).lstrip().replace("\r\n", "\n").replace("\r", "\n")
    rejected = 0
    if path.suffix.lower() in _WHISPER_SUFFIXES:
        cues = _whisper_cues(path, text)
    else:
        cues = _webvtt_cues(path, text) if text.startswith("WEBVTT") else _srt_cues(path, text)
        rejected = max(len(_TIMING_LINE.findall(text)) - len(cues), 0)
    for number, cue in enumerate(cues, 1):
        if cue.end_seconds < cue.start_seconds:
            raise UserError(f"{path}, cue {number}: it ends before it starts. Correct its times.")
    return sorted(cues, key=lambda cue: cue.start_seconds), rejected
