"""The native caption files of VATEX, MSR-VTT and ActivityNet Captions."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self
from urllib.parse import parse_qs, urlsplit

import polars as pl
from pydantic import BaseModel, Field, FiniteFloat, TypeAdapter, ValidationError, model_validator

from pipeline.errors import UserError
from pipeline.published import read_annotations
from pipeline.tables import CAPTIONS, drop

# Real captions stay under 500 characters, and the parser's memory grows with length.
MAX_CAPTION_CHARACTERS = 5000


class Caption(NamedTuple):
    clip_id: str
    video_id: str | None
    url: str | None
    start_seconds: float | None
    end_seconds: float | None
    caption: str


def youtube_url(video_id: str) -> str:
    return f"https://www.youtube.com/watch?v={video_id}"


class _VatexClip(BaseModel):
    clip_id: Annotated[str, Field(alias="videoID", pattern=r"^.+_\d{6}_\d{6}$")]
    captions: Annotated[list[str], Field(alias="enCap")]


def _read_vatex(document: Any) -> Iterator[Caption]:
    for clip in TypeAdapter(list[_VatexClip]).validate_python(document):
        video_id, start, end = clip.clip_id.rsplit("_", 2)  # YouTube ids may hold underscores.
        for text in clip.captions:
            yield Caption(clip.clip_id, video_id, youtube_url(video_id), int(start), int(end), text)


class _MsrvttClip(BaseModel):
    video_id: str
    url: str
    start_seconds: Annotated[FiniteFloat, Field(alias="start time")]
    end_seconds: Annotated[FiniteFloat, Field(alias="end time")]


class _MsrvttSentence(BaseModel):
    video_id: str
    caption: str


class _MsrvttFile(BaseModel):
    videos: list[_MsrvttClip]
    sentences: list[_MsrvttSentence]


def _read_msrvtt(document: Any) -> Iterator[Caption]:
    file = _MsrvttFile.model_validate(document)
    # MSR-VTT's `video_id` names a clip. Its source video shows only in the address.
    sources = {
        clip.video_id: (
            parse_qs(urlsplit(clip.url).query).get("v", [clip.url])[0],
            clip.url,
            clip.start_seconds,
            clip.end_seconds,
        )
        for clip in file.videos
    }
    for sentence in file.sentences:
        video_id, url, start, end = sources.get(sentence.video_id, (None, None, None, None))
        yield Caption(sentence.video_id, video_id, url, start, end, sentence.caption)


class _ActivityNetVideo(BaseModel):
    timestamps: list[tuple[FiniteFloat, FiniteFloat]]
    sentences: list[str]

    @model_validator(mode="after")
    def _lists_are_parallel(self) -> Self:
        if len(self.timestamps) != len(self.sentences):
            raise ValueError("timestamps and sentences differ in number")
        return self


def _read_activitynet(document: Any) -> Iterator[Caption]:
    for name, video in TypeAdapter(dict[str, _ActivityNetVideo]).validate_python(document).items():
        video_id = name.removeprefix("v_")
        for (start, end), text in zip(video.timestamps, video.sentences, strict=True):
            clip_id = f"{name}_{int(start)}_{int(end)}"  # As in the published annotations.
            yield Caption(clip_id, video_id, youtube_url(video_id), start, end, text)


READERS: dict[str, Callable[[Any], Iterator[Caption]]] = {
    "vatex": _read_vatex,
    "msrvtt": _read_msrvtt,
    "activitynet": _read_activitynet,
}


def _read_file(path: Path, layout: str) -> list[Caption]:
    try:
        return list(READERS[layout](json.loads(path.read_bytes())))
    except ValidationError as error:
        fault = error.errors()[0]
        place = "/".join(map(str, fault["loc"])) or "the top level"
        raise UserError(
            f"{path} is not in the {layout} format, at {place}: {fault['msg']}. "
            "Mend the file, or correct the dataset's `format`."
        ) from error
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON: {error}. Mend the file.") from error


def read_captions(path: Path, layout: str, dataset: str) -> pl.DataFrame:
    """A CAPTIONS table from one file, or from every JSON file in a folder.

    The `annotations` layout is a folder of ready labels, which are kept as they are.
    """
    if layout == "annotations":
        labels = read_annotations(path)
        return CAPTIONS.of(labels.with_columns(dataset=pl.lit(dataset)).to_dicts())
    files = sorted(path.glob("[!.]*.[jJ][sS][oO][nN]")) if path.is_dir() else [path]
    rows = [
        {"dataset": dataset, **row._asdict()} for file in files for row in _read_file(file, layout)
    ]
    if not rows:
        raise UserError(f"{path} holds no captions. Name a JSON file, or a folder of them.")
    text = pl.col("caption")
    start, end = pl.col("start_seconds"), pl.col("end_seconds")
    table = CAPTIONS.of(rows).with_columns(text.str.replace_all(r"\s+", " ").str.strip_chars())
    table = drop(table, pl.col("video_id").is_null(), "clip_not_listed")
    table = drop(table, (start < 0) | (end <= start), "bad_span")
    table = drop(table, text == "", "empty")
    return drop(table, text.str.len_chars() > MAX_CAPTION_CHARACTERS, "too_long")
