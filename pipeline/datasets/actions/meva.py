"""Reads MEVA's annotations. Each video has one YAML file of activities and one of boxes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.config.params import ActionSource
from pipeline.config.sections import read_yaml
from pipeline.errors import BadClipError, UserError
from pipeline.storage.files import locate, read_text
from pipeline.video.decode import read_video_info
from pipeline.video.folder import FILE_SCHEME, videos_under

FRAMES_PER_SECOND = 30
# The actor, frame and corners of a box. A video can have 100,000 boxes, which would take a YAML
# parser minutes to read.
_BOX_FIELDS = [
    re.compile(rf"""\b{key}['"]?\s*:\s*['"]?({value})""")
    for key, value in {"id1": r"\d+", "ts0": r"\d+", "g0": r"[-\d. ]+"}.items()
]


def _tracks(file: Path) -> dict[int, NDArray[np.float64]]:
    """For each actor, an array with rows of frame number, left, top, right and bottom pixel."""
    if not file.exists():
        raise UserError(f"{file} is missing. It holds the boxes of the activities beside it.")
    tracks = defaultdict(list)
    for record in re.split(r"\bgeom\b", " ".join(read_text(file).split())):
        actor, frame, box = (field.search(record) for field in _BOX_FIELDS)
        if actor and frame and box:
            tracks[int(actor[1])].append([float(frame[1]), *map(float, box[1].split())])
    return {actor: np.array(rows) for actor, rows in tracks.items()}


@cache
def _videos(clips: str) -> dict[str, Path]:
    """The videos by the names that annotations use, which lack the release in NAME.r13.avi."""
    return {re.sub(r"\.r\d+$", "", video.stem): video for video in videos_under(locate(clips))}


def _likeliest(classes: dict[str, float] | set[str]) -> str:
    return max(classes, key=classes.__getitem__) if isinstance(classes, dict) else min(classes)


def _boxes_of(
    activity: dict[str, Any], tracks: dict[int, NDArray[np.float64]]
) -> NDArray[np.float64]:
    """The left, top, right and bottom of the activity's actors in each of its frames."""
    first, last = activity["timespan"][0]["tsr0"]
    actors = [actor["id1"] for actor in activity.get("actors") or ()]
    rows = np.vstack([np.empty((0, 5)), *(tracks[actor] for actor in actors if actor in tracks)])
    return rows[(rows[:, 0] >= first) & (rows[:, 0] <= last), 1:]


def read_meva(file: Path, source: ActionSource) -> Iterator[dict[str, Any]]:
    """Yields a row for each activity. Its box is the smallest that always holds all its actors."""
    stem = file.name.removesuffix("activities.yml")  # It ends in a full stop or a hyphen.
    name = stem[:-1]
    activities = [record["act"] for record in read_yaml(file) or () if "act" in record]
    has_actors = any(activity.get("actors") for activity in activities)
    tracks = _tracks(file.with_name(f"{stem}geom.yml")) if has_actors else {}

    info = None
    video_failure = "not_in_folder"
    if video := _videos(source.clips).get(name):
        try:
            info = read_video_info(video)
        except BadClipError as error:
            video_failure = error.reason

    for activity in activities:
        first, last = activity["timespan"][0]["tsr0"]
        row = {
            "clip_id": f"{name}_{activity['id2']}",
            "video_id": name,
            "start_seconds": first / FRAMES_PER_SECOND,
            "end_seconds": (last + 1) / FRAMES_PER_SECOND,
            "action": _likeliest(activity["act2"]),
        }
        if activity.get("src_status") == "not_good":
            row["dropped"] = "not_good"
        elif not activity.get("actors"):  # The record that marks an empty video has none.
            row["dropped"] = "no_actor"
        elif not (video and info):
            row["dropped"] = video_failure
        elif not len(boxes := _boxes_of(activity, tracks)):
            row["dropped"] = "bad_box"
        else:
            corners = np.array([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)])
            row["box"] = (corners / (info.width, info.height)).ravel().tolist()
            row["url"] = FILE_SCHEME + video.name
        yield row
