"""A file for each annotated clip, or the reason why there is none."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

from pipeline.errors import UserError
from pipeline.files import file_sha256, fingerprint, locate, store
from pipeline.params import Dataset, Download
from pipeline.tables import CLIP_KEY, CLIPS, account, counted, kept
from pipeline.video.decode import Span
from pipeline.video.download import NOT_TRIED, Downloader
from pipeline.video.folder import FILE_SCHEME, ClipFolder
from pipeline.video.source import Source

_STATUS_TYPES = dict.fromkeys(["video_id", "url", "status", "detail"], pl.String) | {
    "clips": pl.Int64,
    "obtained": pl.Int64,
}


@dataclass(frozen=True)
class Obtained:
    clips: pl.DataFrame  # A CLIPS table.
    status: pl.DataFrame  # A row for each video on the web.
    why_stopped: str | None

    def check(self, settings: Download, status_file: Path) -> None:
        """Fails if training on these clips would mislead."""
        counts = counted(account(self.clips))
        sequel = f"Clips: {counts}; see {status_file}. To resume from here, run again."
        if self.why_stopped:
            raise UserError(f"{self.why_stopped}\n{sequel}")
        obtained = kept(self.clips).height
        if self.status.height and obtained < settings.min_coverage * self.clips.height:
            raise UserError(
                f"Only {obtained / self.clips.height:.1%} of the clips were obtained, and "
                f"download.min_coverage is {settings.min_coverage}. Put the missing videos in the "
                f"dataset's `clips` folder, or lower it.\n{sequel}"
            )


def _span(clip: dict[str, Any]) -> Span:
    return Span(clip["start_seconds"] or 0.0, clip["end_seconds"])


def obtain_clips(
    annotations: pl.DataFrame, name: str, dataset: Dataset, settings: Download
) -> Obtained:
    """The clips of one dataset. A video that other datasets share is cut for them as well."""
    folder = ClipFolder(locate(dataset.clips))
    sha256 = cache(file_sha256)

    def as_given(file: Path) -> str:
        return (Path(dataset.clips) / file.relative_to(folder.root)).as_posix()

    rows = []
    spans: dict[str, list[Span]] = defaultdict(list)
    wanted: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for clip in annotations.unique(CLIP_KEY, keep="first", maintain_order=True).to_dicts():
        url, span = clip["url"], _span(clip)
        if clip["dataset"] != name:
            spans[url].append(span)
            continue
        row = {column: clip[column] for column in CLIP_KEY}
        rows.append(row)
        if arrays := folder.arrays(clip["clip_id"]):
            row["arrays"] = list(map(as_given, arrays))
            row["arrays_sha256"] = fingerprint(list(map(sha256, arrays)))  # So that DVC sees edits.
        if found := folder.video(clip["clip_id"], clip["video_id"], url):
            file, is_whole_source = found
            row.update(origin="folder", path=as_given(file), sha256=sha256(file))
            if is_whole_source:
                row.update(start_seconds=clip["start_seconds"], end_seconds=clip["end_seconds"])
        elif dataset.missing_clips == "download" and url and not url.startswith(FILE_SCHEME):
            spans[url].append(span)
            wanted[url].append(row)
            row.update(span=span, video_id=clip["video_id"])
        elif not arrays:
            row.update(dropped="not_in_folder")
    if not wanted:
        return Obtained(CLIPS.of(rows), pl.DataFrame(schema=_STATUS_TYPES), None)

    sources = [Source.of(url, spans[url]) for url in wanted]
    lacking = [s for s in sources if any(s.lacks(row["span"]) for row in wanted[s.url])]
    downloader = Downloader(settings)
    failures = downloader.fetch_all(lacking)
    for source in sources:
        for row in wanted[source.url]:
            if (file := source.clip_path(row["span"])).exists():
                path = file.relative_to(store()).as_posix()
                row.update(origin="store", path=path, sha256=sha256(file))
            else:
                failure = source.lasting_failure(row["span"]) or failures[source.url] or NOT_TRIED
                row.update(dropped=failure.reason, detail=str(failure))
    status = pl.DataFrame(
        [_status(*video) for video in wanted.items()], _STATUS_TYPES, orient="row"
    )
    return Obtained(CLIPS.of(rows), status, downloader.why_stopped)


def _status(url: str, rows: list[dict[str, Any]]) -> tuple[object, ...]:
    failed = [(row["dropped"], row["detail"]) for row in rows if "dropped" in row]
    outcome = failed[0] if failed else ("ok", None)
    return rows[0]["video_id"], url, *outcome, len(rows), len(rows) - len(failed)
