"""Finds the rows that have to stay on one side of a split.

Rows are linked by a file's content, by their source video and by any group that a sheet names.
A *group* is all the rows that such links join.
"""

from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

import pandas as pd

from pipeline.storage.schemas import CLIP_KEY
from pipeline.storage.tables import records
from pipeline.video import youtube
from pipeline.video.folder import FILE_SCHEME, is_named_after

_HASH_COLUMNS = ["sha256", "features_sha256"]


def _links(row: dict[str, Any], source_ids: set[str]) -> Iterator[str]:
    """What the row may share with others. The first link is its source video."""
    video_id = row["video_id"]
    url = row["url"] or ""
    # Two datasets may each have a 000.mp4, so a file's name links rows within its dataset only.
    yield f"video {video_id}" if video_id in source_ids else f"file {row['dataset']} {video_id}"
    stem = ""
    if url.startswith(FILE_SCHEME):
        stem = PurePosixPath(url).stem
    elif url:
        yield f"address {url}"
    if youtube_id := youtube.id_in_file_name(stem) or youtube.id_in_file_name(video_id):
        yield f"video {youtube_id}"
    # An edited clip names the hash of its source as its group, so hashes count as group names.
    yield from (f"group {name}" for name in row["groups"] or ())
    yield from (f"group {row[column]}" for column in _HASH_COLUMNS if row.get(column))


def _components(links_of_rows: list[list[str]]) -> list[str]:
    """A label for each row, which is the same for all rows that links join (union-find)."""
    parents: dict[str, str] = {}

    def root(link: str) -> str:
        while (parent := parents.setdefault(link, link)) != link:
            parents[link] = parents[parent]  # This shortens the next search.
            link = parent
        return link

    for first, *others in links_of_rows:
        for other in others:
            parents[root(other)] = root(first)
    return [root(links[0]) for links in links_of_rows]


def with_groups(rows: pd.DataFrame, contents: pd.DataFrame) -> pd.DataFrame:
    """Adds each row's `group`, which is named after the first of its source videos, A to Z.

    `contents` has a row for each clip, with `sha256`, `features_sha256` or both.
    """
    hashes = contents.filter([*CLIP_KEY, *_HASH_COLUMNS]).dropna(subset=CLIP_KEY)
    described = rows[[*CLIP_KEY, "video_id", "url", "groups"]].fillna({"video_id": ""})
    clips = records(described.merge(hashes, on=CLIP_KEY, how="left"))
    videos = {(clip["video_id"], clip["url"]) for clip in clips}
    source_ids = {video_id for video_id, url in videos if not is_named_after(video_id, url)}
    components = _components([list(_links(clip, source_ids)) for clip in clips])

    first_videos: dict[str, tuple[str, str]] = {}
    for component, clip in zip(components, clips, strict=True):
        video = (clip["video_id"], clip["dataset"])
        first_videos[component] = min(video, first_videos.get(component, video))
    uses = Counter(video_id for video_id, _ in first_videos.values())
    names = {
        component: video_id if uses[video_id] == 1 else f"{video_id} ({dataset})"
        for component, (video_id, dataset) in first_videos.items()
    }
    return rows.assign(group=pd.array([names[component] for component in components], "str"))
