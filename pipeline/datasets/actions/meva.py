"""MEVA's annotations: for each video, a YAML file of activities and one of boxes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.config.params import ActionSource
from pipeline.config.sections import read_yaml
from pipeline.errors import BadClipError, UserError
from pipeline.storage.files import locate, read_text
from pipeline.video.decode import read_video_info
from pipeline.video.folder import FILE_SCHEME, videos_under

FRAMES_PER_SECOND = 30
# A record for each box. A YAML parser would take minutes over a video's hundred thousand.
_FIELDS = [
    re.compile(rf"""\b{key}['"]?\s*:\s*['"]?({value})""")
    for key, value in {"id1": r"\d+", "ts0": r"\d+", "g0": r"[-\d. ]+"}.items()
]


def _tracks(file: Path) -> dict[int, Any]:
    """For each actor, rows of frame, left, top, right and bottom, in pixels."""
    if not file.exists():
        raise UserError(f"{file} is missing. It holds the boxes of the activities beside it.")
    tracks = defaultdict(list)
    for record in re.split(r"\bgeom\b", " ".join(read_text(file).split())):
        actor, frame, box = (field.search(record) for field in _FIELDS)
        if actor and frame and box:
            tracks[int(actor[1])].append([float(frame[1]), *map(float, box[1].split())])
    return {actor: np.array(rows) for actor, rows in tracks.items()}


@cache
def _videos(clips: str) -> dict[str, Path]:
    """By the annotations' names, which lack the release mark in NAME.r13.avi."""
    return {re.sub(r"\.r\d+$", "", video.stem): video for video in videos_under(locate(clips))}


def _likeliest(classes: dict[str, float] | set[str]) -> str:
    return max(classes, key=classes.__getitem__) if isinstance(classes, dict) else min(classes)


def read_meva(file: Path, source: ActionSource) -> Iterator[dict[str, Any]]:
    """An activity's box is the least that holds all of its actors throughout."""
    stem = file.name.removesuffix("activities.yml")  # It ends in a full stop or a hyphen.
    name, video = stem[:-1], _videos(source.clips).get(stem[:-1])
    activities = [record["act"] for record in read_yaml(file) or () if "act" in record]
    has_actors = any(activity.get("actors") for activity in activities)
    tracks = _tracks(file.with_name(f"{stem}geom.yml")) if has_actors else {}
    try:
        sizes, why_not = (
            [read_video_info(video)] if video else [],
            "not_in_folder",
        )
    except BadClipError as error:
        sizes, why_not = [], error.reason
    for activity in activities:
        first, last = activity["timespan"][0]["tsr0"]
        actors = (
            tracks.get(actor["id1"], np.empty((0, 5))) for actor in activity.get("actors") or ()
        )
        boxes = np.vstack([np.empty((0, 5)), *actors])
        boxes = boxes[(boxes[:, 0] >= first) & (boxes[:, 0] <= last), 1:]
        row = {
            "clip_id": f"{name}_{activity['id2']}",
            "video_id": name,
            "start_seconds": first / FRAMES_PER_SECOND,
            "end_seconds": (last + 1) / FRAMES_PER_SECOND,
            "action": _likeliest(activity["act2"]),
        }
        if activity.get("src_status") == "not_good":
            yield row | {"dropped": "not_good"}
            continue
        if not activity.get("actors"):  # As for the mark that a video is empty.
            yield row | {"dropped": "no_actor"}
            continue
        if not (video and sizes and len(boxes)):
            yield row | {"dropped": "bad_box" if sizes else why_not}
            continue
        corners = np.array([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)]) / sizes[0][1:]
        yield row | {"url": FILE_SCHEME + video.name, "box": corners.ravel().tolist()}
