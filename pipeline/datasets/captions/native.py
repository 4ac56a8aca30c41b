"""Reads the native caption files of VATEX, MSR-VTT and ActivityNet Captions."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import parse_qs, urlsplit

import pandas as pd
from pydantic import BaseModel, Field, FiniteFloat, TypeAdapter, ValidationError, model_validator
from typing_extensions import TypedDict

from pipeline.errors import UserError
from pipeline.storage.schemas import CAPTIONS
from pipeline.storage.tables import frame_of
from pipeline.video.youtube import WATCH

_COLUMNS = ("clip_id", "video_id", "url", "start_seconds", "end_seconds", "caption")
_Caption = tuple[str, str | None, str | None, float | None, float | None, str]


class _VatexClip(BaseModel):
    clip_id: Annotated[str, Field(alias="videoID", pattern=r"^.+_\d{6}_\d{6}$")]
    captions: Annotated[list[str] | None, Field(alias="enCap")] = None  # Some test clips have none.


def _read_vatex(document: Any) -> Iterator[_Caption]:
    for clip in TypeAdapter(list[_VatexClip]).validate_python(document):
        video_id, start, end = clip.clip_id.rsplit("_", 2)  # YouTube ids may hold underscores.
        for text in clip.captions or [""]:
            yield clip.clip_id, video_id, WATCH + video_id, int(start), int(end), text


class _MsrvttClip(BaseModel):
    video_id: str
    url: str
    start_seconds: Annotated[FiniteFloat, Field(alias="start time")]
    end_seconds: Annotated[FiniteFloat, Field(alias="end time")]


class _MsrvttSentence(TypedDict):  # There are 200,000, and dicts take less memory than models.
    video_id: str
    caption: str


class _MsrvttFile(BaseModel):
    videos: list[_MsrvttClip]
    sentences: list[_MsrvttSentence]


def _read_msrvtt(document: Any) -> Iterator[_Caption]:
    file = _MsrvttFile.model_validate(document)
    # MSR-VTT's `video_id` names a clip. Only the address names the source video.
    places: dict[str, tuple[str, str, float, float]] = {}
    for clip in file.videos:
        video_id = parse_qs(urlsplit(clip.url).query).get("v", [clip.url])[0]
        places[clip.video_id] = (video_id, clip.url, clip.start_seconds, clip.end_seconds)
    for sentence in file.sentences:
        video, url, start, end = places.get(sentence["video_id"], (None, None, None, None))
        yield sentence["video_id"], video, url, start, end, sentence["caption"]


class _ActivityNetVideo(BaseModel):
    timestamps: list[tuple[FiniteFloat, FiniteFloat]]
    sentences: list[str]

    @model_validator(mode="after")
    def _lists_are_parallel(self) -> Self:
        if len(self.timestamps) != len(self.sentences):
            raise ValueError("timestamps and sentences differ in number")
        return self


def _read_activitynet(document: Any) -> Iterator[_Caption]:
    for name, video in TypeAdapter(dict[str, _ActivityNetVideo]).validate_python(document).items():
        video_id = name.removeprefix("v_")
        for (start, end), text in zip(video.timestamps, video.sentences, strict=True):
            clip_id = f"{name}_{int(start)}_{int(end)}"  # As in the published annotations.
            yield clip_id, video_id, WATCH + video_id, start, end, text


_READERS = {"vatex": _read_vatex, "msrvtt": _read_msrvtt, "activitynet": _read_activitynet}


def _layout_of(document: Any) -> str:
    if not isinstance(document, dict):
        return "vatex"
    return "msrvtt" if "sentences" in document else "activitynet"


def is_native(path: Path) -> bool:
    """Whether a JSON file has the keys of any of these layouts, even if it is damaged."""
    content = path.read_bytes().replace(b"\0", b"")  # UTF-16 puts these bytes between letters.
    return bool(re.search(rb'"(?:videoID|enCap|sentences)"\s*:', content))


def read_native(path: Path, layout: str) -> pd.DataFrame:
    """Returns a CAPTIONS table. If `layout` is "auto", the shape of the document decides."""
    try:
        document = json.loads(path.read_bytes())
        layout = _layout_of(document) if layout == "auto" else layout
        columns = {name: CAPTIONS.columns[name] for name in _COLUMNS}
        return CAPTIONS.completed(frame_of(_READERS[layout](document), columns))
    except ValidationError as error:
        fault = error.errors()[0]
        place = "/".join(map(str, fault["loc"])) or "the top level"
        raise UserError(
            f"{path} is not in the {layout} format, at {place}: {fault['msg']}. JSON must be "
            "laid out like VATEX, MSR-VTT or ActivityNet Captions; a table can be JSON Lines."
        ) from error
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON: {error}. Fix the file.") from error
