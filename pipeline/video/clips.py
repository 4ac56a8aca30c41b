"""A file for each annotated clip, or the reason why there is none."""

from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

from pipeline.files import file_sha256, locate, store
from pipeline.parallel import in_threads
from pipeline.params import Dataset, Download
from pipeline.tables import CLIP_KEY, CLIPS
from pipeline.video.decode import Span
from pipeline.video.download import Source
from pipeline.video.folder import VideoFolder


def obtain_clips(annotations: pl.DataFrame, dataset: Dataset, settings: Download) -> pl.DataFrame:
    """A CLIPS table for the clips that these annotations name."""
    folder = VideoFolder(locate(dataset.videos))
    sha256 = cache(file_sha256)
    rows = []
    wanted: dict[str, list[tuple[Span, dict[str, Any]]]] = defaultdict(list)
    for clip in annotations.unique(CLIP_KEY, keep="first", maintain_order=True).to_dicts():
        row = {column: clip[column] for column in CLIP_KEY}
        rows.append(row)
        if found := folder.find(clip["clip_id"], clip["video_id"]):
            file, is_whole_source = found
            path = Path(dataset.videos) / file.relative_to(folder.root)
            row.update(origin="folder", path=path.as_posix(), sha256=sha256(file))
            if is_whole_source:
                row.update(start_seconds=clip["start_seconds"], end_seconds=clip["end_seconds"])
        elif dataset.missing_clips == "download":
            wanted[clip["url"]].append((Span(clip["start_seconds"], clip["end_seconds"]), row))
        else:
            row.update(dropped="not_in_folder")

    def download(url: str) -> None:
        source = Source(url)
        failures = source.obtain([span for span, _ in wanted[url]], settings)
        for span, row in wanted[url]:
            if failure := failures.get(span):
                row.update(dropped=failure.reason, detail=str(failure))
            else:
                file = source.clip_path(span)
                path = file.relative_to(store())
                row.update(origin="store", path=path.as_posix(), sha256=sha256(file))

    list(in_threads(download, list(wanted), settings.workers, "Downloading", "videos"))
    return CLIPS.of(rows)
