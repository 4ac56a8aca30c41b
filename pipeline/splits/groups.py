"""Which rows have to stay on one side of a split.

Rows are linked by a file's content, by their source video and by any group that a sheet names.
A *group* is all the rows that such links join.
"""

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

import polars as pl

from pipeline.storage.schemas import CLIP_KEY
from pipeline.video import youtube
from pipeline.video.folder import FILE_SCHEME, is_named_after

_CONTENT = ["sha256", "features_sha256"]


def _links(row: dict[str, Any], source_names: set[str]) -> Iterator[str]:
    """The first is the row's source video."""
    video_id, url = row["video_id"], row["url"]
    # Two datasets may each have a 000.mp4, so the name of a file holds within its dataset only.
    yield f"video {video_id}" if video_id in source_names else f"file {row['dataset']} {video_id}"
    if url and not url.startswith(FILE_SCHEME):
        yield f"address {url}"
    stem = PurePosixPath(url).stem if url and url.startswith(FILE_SCHEME) else ""
    if on_youtube := youtube.id_in_file_name(stem) or youtube.id_in_file_name(video_id):
        yield f"video {on_youtube}"
    # Edits name the content of their source as their group, so the two share a space of names.
    yield from (f"group {name}" for name in row["groups"] or ())
    yield from (f"group {row[column]}" for column in _CONTENT if row[column])


def with_groups(rows: pl.DataFrame, contents: pl.DataFrame) -> pl.DataFrame:
    """Adds each row's `group`, which is named after the first of its source videos.

    `contents` has a row for each clip, with any of `sha256` and `features_sha256`.
    """
    absent = {name: pl.lit(None, pl.String) for name in _CONTENT if name not in contents}
    contents = contents.with_columns(**absent).select(*CLIP_KEY, *_CONTENT)
    described = rows.select(*CLIP_KEY, pl.col("video_id").fill_null(""), "url", "groups")
    described = described.join(contents, CLIP_KEY, "left", maintain_order="left")
    videos = described.select("video_id", "url").unique().rows()
    source_names = {video_id for video_id, url in videos if not is_named_after(video_id, url)}

    parents: dict[str, str] = {}

    def root(link: str) -> str:
        while (parent := parents.setdefault(link, link)) != link:
            parents[link] = parents[parent]  # Shortens the way for the next search.
            link = parent
        return link

    sources = []
    for row in described.iter_rows(named=True):
        source, *others = _links(row, source_names)
        sources.append(source)
        for other in others:
            parents[root(other)] = root(source)

    joined = described.with_columns(root=pl.Series(map(root, sources), dtype=pl.String))
    joined = joined.with_columns(
        name=pl.min("video_id").over("root"),
        home=pl.col("dataset").sort_by("video_id", "dataset").first().over("root"),
    )
    is_taken = pl.col("root").n_unique().over("name") > 1
    name = pl.when(is_taken).then(pl.format("{} ({})", "name", "home")).otherwise("name")
    return rows.with_columns(joined.select(group=name))
