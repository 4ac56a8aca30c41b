"""A file for each annotated clip, or the reason why there is none."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from pipeline.config.params import Dataset, Download
from pipeline.errors import UserError
from pipeline.storage.files import fingerprint, locate
from pipeline.storage.schemas import CLIP_KEY, CLIPS
from pipeline.storage.tables import account, counted, frame_of, kept, records
from pipeline.video.decode import END_SLACK_SECONDS, Span, probe_video
from pipeline.video.download.archive import move_downloads_out_of_study, path_in_table
from pipeline.video.download.downloader import NOT_TRIED, Downloader
from pipeline.video.download.source import Source
from pipeline.video.faults import BadClipError
from pipeline.video.folder import FILE_SCHEME, FILES_LISTED, ClipFolder, video_sha256
from pipeline.video.isolation import isolated

VIDEOS_CHECKED = 20
_STATUS_TYPES = dict.fromkeys(["video_id", "url", "status", "detail"], pa.string()) | {
    "clips": pa.int64(),
    "obtained": pa.int64(),
}


@dataclass(frozen=True)
class Obtained:
    clips: pd.DataFrame  # A CLIPS table.
    status: pd.DataFrame  # A row for each video on the web.
    why_stopped: str | None

    def check(self, settings: Download, status_file: Path) -> None:
        """Fails if training on these clips would mislead."""
        counts = counted(account(self.clips))
        sequel = f"Clips: {counts}; see {status_file}. To resume from here, run again."
        if self.why_stopped:
            raise UserError(f"{self.why_stopped}\n{sequel}")
        obtained = len(kept(self.clips))
        if len(self.status) and obtained < settings.min_coverage * len(self.clips):
            raise UserError(
                f"Only {obtained / len(self.clips):.1%} of the clips were obtained, and "
                f"download.min_coverage is {settings.min_coverage}. Put the missing videos in the "
                f"dataset's `clips` folder, or lower it.\n{sequel}"
            )


def _span(clip: dict[str, Any]) -> Span:
    return Span(clip["start_seconds"] or 0.0, clip["end_seconds"])


def _is_on_web(url: str | None) -> bool:
    return url is not None and not url.startswith(FILE_SCHEME)


def local_clips(annotations: pd.DataFrame, dataset: Dataset) -> list[dict[str, Any]]:
    """Rows of CLIPS with no hashes. One that has to be downloaded has a `url` and a `span`."""
    folder = ClipFolder(locate(dataset.clips), dataset.frame_rate)

    def as_given(file: Path) -> str:
        return (Path(dataset.clips) / file.relative_to(folder.root)).as_posix()

    rows = []
    typed_spans: dict[Path, list[dict[str, Any]]] = defaultdict(list)
    for clip in records(annotations.drop_duplicates(CLIP_KEY)):
        row, url = {column: clip[column] for column in CLIP_KEY}, clip["url"]
        rows.append(row)
        if arrays := folder.arrays(clip["clip_id"]):
            row["arrays"] = list(map(as_given, arrays))
        if found := folder.video(clip["clip_id"], clip["video_id"], url):
            file, is_whole_source = found
            row.update(origin="folder", path=as_given(file))
            if file.is_dir():
                row["stated_rate"] = dataset.frame_rate
            if is_whole_source:
                row.update(start_seconds=clip["start_seconds"], end_seconds=clip["end_seconds"])
            if row.get("end_seconds") and clip["origin"]:
                typed_spans[file].append(clip)
        elif dataset.missing_clips == "download" and _is_on_web(url):
            row.update(url=url, span=_span(clip), video_id=clip["video_id"])
        elif not arrays:
            name = (
                clip["clip_id"] if url is None or _is_on_web(url) else url.removeprefix(FILE_SCHEME)
            )
            where = f" ({clip['origin']})" if clip["origin"] else ""
            row.update(dropped="not_in_folder", detail=f"{name}{where} is not in {dataset.clips}")
    _refuse_times_past_the_end(typed_spans, dataset.frame_rate)
    return rows


def _refuse_times_past_the_end(
    clips_of: dict[Path, list[dict[str, Any]]], frame_rate: float | None
) -> None:
    """Milliseconds or frames show by overrunning their videos. Those that fit would be misread."""
    overruns, checked = [], 0
    for file in list(clips_of)[:: max(len(clips_of) // VIDEOS_CHECKED, 1)]:
        with suppress(BadClipError):
            ((seconds, _, _),) = isolated(probe_video, file.absolute(), frame_rate)
            clips = clips_of[file] if seconds else []
            checked += len(clips)
            overruns += [
                (c, seconds) for c in clips if c["end_seconds"] > 2 * seconds + END_SLACK_SECONDS
            ]
    if overruns and len(overruns) >= max(checked / 4, min(checked, 2)):
        clip, seconds = overruns[0]
        raise UserError(
            f"{clip['origin']}: the clip ends at {clip['end_seconds']:g} s, but its video lasts "
            f"{seconds:.1f} s, and {len(overruns):,} of {checked:,} clips checked are like it. If "
            "the times are milliseconds, head them start_ms and end_ms. If they are frames, give "
            "seconds. If the files are already cut, remove the times."
        )


def missing_files(clips: pd.DataFrame) -> str:
    """A sentence on the clips that the folder lacks, or nothing."""
    details = clips.loc[clips["dropped"] == "not_in_folder", "detail"].tolist()
    return (
        f"Clips not found: {len(details):,}. {'; '.join(details[:FILES_LISTED])}."
        if len(details)
        else ""
    )


def obtain_clips(
    annotations: pd.DataFrame, name: str, dataset: Dataset, settings: Download
) -> Obtained:
    """The clips of one dataset. A video that other datasets share is cut for them as well."""
    move_downloads_out_of_study()
    sha256 = cache(partial(video_sha256, frame_rate=dataset.frame_rate))
    rows = local_clips(annotations[annotations["dataset"] == name], dataset)
    spans: dict[str, list[Span]] = defaultdict(list)
    wanted: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for row in rows:
        if "arrays" in row:  # So that DVC sees edits.
            row["arrays_sha256"] = fingerprint([sha256(locate(path)) for path in row["arrays"]])
        if "path" in row:
            row["sha256"] = sha256(locate(row["path"]))
        elif "url" in row:
            spans[row["url"]].append(row["span"])
            wanted[row["url"]].append(row)
    if not wanted:
        return Obtained(CLIPS.of(rows), frame_of([], _STATUS_TYPES), None)

    shared = annotations[(annotations["dataset"] != name) & annotations["url"].isin(wanted)]
    for clip in records(shared.drop_duplicates(CLIP_KEY)):
        spans[clip["url"]].append(_span(clip))
    sources = [Source.of(url, spans[url]) for url in wanted]
    lacking = [s for s in sources if any(s.lacks(row["span"]) for row in wanted[s.url])]
    downloader = Downloader(settings)
    failures = downloader.fetch_all(lacking)
    for source in sources:
        for row in wanted[source.url]:
            if (file := source.clip_path(row["span"])).exists():
                row.update(origin="store", path=path_in_table(file), sha256=sha256(file))
            else:
                failure = source.lasting_failure(row["span"]) or failures[source.url] or NOT_TRIED
                row.update(dropped=failure.reason, detail=str(failure))
    status = frame_of((_status(*video) for video in wanted.items()), _STATUS_TYPES)
    return Obtained(CLIPS.of(rows), status, downloader.why_stopped)


def _status(url: str, rows: list[dict[str, Any]]) -> tuple[object, ...]:
    failed = [(row["dropped"], row["detail"]) for row in rows if "dropped" in row]
    outcome = failed[0] if failed else ("ok", None)
    return rows[0]["video_id"], url, *outcome, len(rows), len(rows) - len(failed)
