"""How much data each dataset holds, from its labels and a few of its videos' headers."""

from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd

from pipeline import paths
from pipeline.config.params import Params
from pipeline.errors import UserError, unknown
from pipeline.reporting import quoted
from pipeline.storage import assets
from pipeline.storage.files import locate
from pipeline.synthetic.demo.animate import CLIP_SECONDS
from pipeline.synthetic.demo.datasets import DATASETS
from pipeline.synthetic.demo.narrate import ADVERBS_MENTIONED
from pipeline.synthetic.edits.render import sources_to_edit
from pipeline.video.decode import Span, probe_video
from pipeline.video.faults import BadClipError
from pipeline.video.folder import files_under
from pipeline.video.isolation import isolated

VIDEOS_GLANCED_AT, USUAL_CLIP_SECONDS = 20, 10
AIR_ROWS, AIR_SECONDS = 7003, 8.4


@dataclass(frozen=True)
class Size:
    rows: int
    clips: int  # That can be had.
    seconds: float  # Of each, on average.
    captions_to_parse: int = 0
    videos_to_download: int = 0
    absent: int = 0


class NoClipsError(UserError):
    pass


def _mean_seconds(clips: list[dict[str, Any]]) -> float | None:
    """From a few of their headers."""
    seconds, failures = [], []
    for clip in clips[:: max(len(clips) // VIDEOS_GLANCED_AT, 1)]:
        file = locate(clip["path"])
        try:
            seconds += [
                length
                for length, *_ in isolated(probe_video, file.absolute(), clip.get("stated_rate"))
            ]
        except BadClipError as error:
            failures.append(f"{file} ({error})")
    if failures and not seconds:
        raise UserError(
            f"None of the {len(failures)} videos tried can be read, such as {failures[0]}."
        )
    return fmean(known) if (known := [length for length in seconds if length]) else None


def size_of_clips(rows: pd.DataFrame, clips: list[dict[str, Any]], to_parse: int = 0) -> Size:
    """From annotations, and what `local_clips` found for them."""
    usable = [clip for clip in clips if "dropped" not in clip]
    if not usable:
        example = f" For example, {clips[0]['detail']}." if clips else ""
        raise NoClipsError(
            f"None of its {len(clips):,} clips with a label or an adverb is there.{example} "
            "Folders of numbered frames need a `frame_rate`."
        )
    whole_seconds = _mean_seconds([clip for clip in usable if "path" in clip])
    seconds = []
    for clip in usable:
        span = clip.get("span") or Span(clip.get("start_seconds") or 0, clip.get("end_seconds"))
        seconds.append(
            span.end_seconds - span.start_seconds
            if span.end_seconds
            else whole_seconds or USUAL_CLIP_SECONDS
        )
    to_download = {clip["url"] for clip in usable if "url" in clip}
    return Size(
        len(rows) * len(usable) // len(clips),
        len(usable),
        fmean(seconds),
        to_parse,
        len(to_download),
        len(clips) - len(usable),
    )


def size_before_it_is_made(params: Params, name: str) -> Size:
    """Of a dataset that a stage will render, edit or fetch."""
    dataset = params.datasets[name]
    parts = Path(dataset.captions).parts
    if paths.is_rendered(dataset.captions, params.demo):
        if not set(parts[3:4]) & set(DATASETS):
            raise unknown(f"datasets.{name}.captions", "".join(parts[3:4]), DATASETS)
        shares = [0, *(end for *_, end in DATASETS.values())]
        place = list(DATASETS).index(parts[3])
        clips = round(params.demo[parts[2]].clips * (shares[place + 1] - shares[place]))
        return Size(ADVERBS_MENTIONED * clips, clips, CLIP_SECONDS, clips)
    if paths.is_edited(dataset.captions):
        edits = params.edits[parts[2]]
        videos = sources_to_edit(assets.existing(edits.clips, f"edits.{parts[2]}.clips"))
        return Size(len(videos) * edits.per_clip, len(videos) * edits.per_clip, edits.seconds)
    *_, count, seconds, _ = quoted.DATASETS.get(parts[-1], (AIR_ROWS, AIR_SECONDS, 0))
    files = files_under(assets.existing(dataset.clips, f"datasets.{name}.clips"))
    if not files and dataset.missing_clips != "download":
        raise UserError(f"{dataset.clips} is empty.")
    return Size(int(count), int(count), seconds, videos_to_download=0 if files else int(count))
