"""A file for each annotated clip, or the reason why there is none."""

from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

from pipeline.files import file_sha256, fingerprint, locate, store
from pipeline.parallel import in_threads
from pipeline.params import Dataset, Download
from pipeline.tables import CLIP_KEY, CLIPS
from pipeline.video.decode import Span
from pipeline.video.download import Source
from pipeline.video.folder import ClipFolder


def obtain_clips(annotations: pl.DataFrame, dataset: Dataset, settings: Download) -> pl.DataFrame:
    """A CLIPS table for the clips that these annotations name."""
    folder = ClipFolder(locate(dataset.clips))
    sha256 = cache(file_sha256)

    def as_given(file: Path) -> str:
        return (Path(dataset.clips) / file.relative_to(folder.root)).as_posix()

    rows = []
    wanted: dict[str, list[tuple[Span, dict[str, Any]]]] = defaultdict(list)
    for clip in annotations.unique(CLIP_KEY, keep="first", maintain_order=True).to_dicts():
        row = {column: clip[column] for column in CLIP_KEY}
        rows.append(row)
        if arrays := folder.arrays(clip["clip_id"]):
            row["arrays"] = list(map(as_given, arrays))
            row["arrays_sha256"] = fingerprint(list(map(sha256, arrays)))  # So that DVC sees edits.
        if found := folder.video(clip["clip_id"], clip["video_id"]):
            file, is_whole_source = found
            row.update(origin="folder", path=as_given(file), sha256=sha256(file))
            if is_whole_source:
                row.update(start_seconds=clip["start_seconds"], end_seconds=clip["end_seconds"])
        elif dataset.missing_clips == "download" and clip["url"]:
            wanted[clip["url"]].append(
                (Span(clip["start_seconds"] or 0.0, clip["end_seconds"]), row)
            )
        elif not arrays:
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
