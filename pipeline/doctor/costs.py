"""Rough estimates of time and disk space for a first run, from fixed rates for a CPU core."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from pipeline.compute.threads import cores
from pipeline.config.params import Params
from pipeline.doctor.sizes import DatasetSize
from pipeline.features.streams import checked_streams
from pipeline.learning.plan import estimate_run_seconds
from pipeline.zero_shot.backbones import stream_settings


class StreamCost(NamedTuple):
    core_seconds: float  # For one second of video.
    width: float


# The widths are those of the default models. A user's own stream is taken to be like I3D's RGB.
STREAM_COSTS = {
    "i3d_rgb": StreamCost(0.3, 1024),
    "i3d_flow": StreamCost(2.2, 1024),
    "image_model": StreamCost(0.2, 384),
    "imported": StreamCost(0.001, 1024),
    "motion": StreamCost(0.05, 52),
    "xclip": StreamCost(1.0, 512),
}
DIS_FLOW_CORE_SECONDS = 0.5
DECODING_CORE_SECONDS = 0.04
CORE_SECONDS_PER_CAPTION = 0.04
SECONDS_PER_STAGE = 3
BYTES_PER_DOWNLOADED_SECOND = 120_000
COPIES = 3  # The store, the study and DVC's cache each hold one.


@dataclass(frozen=True)
class Cost:
    work: str
    seconds: float
    gigabytes: float = 0


def _stream_costs(streams: dict[str, dict[str, Any]]) -> dict[str, StreamCost]:
    costs = {}
    for name, (kind, settings) in checked_streams(streams).items():
        seconds, width = STREAM_COSTS.get(kind, STREAM_COSTS["i3d_rgb"])
        if kind == "i3d_flow" and settings.flow == "dis":
            seconds = DIS_FLOW_CORE_SECONDS
        if kind == "image_model":
            seconds *= 0.05 + 0.95 * (settings.size_px / 224) ** 2
        costs[name] = StreamCost(seconds, width)
    return costs


def _extraction(work: str, streams: list[StreamCost], sizes: list[DatasetSize]) -> Cost:
    video_seconds = sum(size.clips * size.seconds for size in sizes)
    rate = DECODING_CORE_SECONDS + sum(stream.core_seconds for stream in streams)
    size_bytes = COPIES * 4 * video_seconds * sum(stream.width for stream in streams)
    title = f"{work}: {video_seconds / 3600:,.1f} h of video"
    return Cost(title, video_seconds * rate / cores(), size_bytes / 1e9)


def _downloads(params: Params, sizes: list[DatasetSize]) -> Cost:
    videos = sum(size.videos_to_download for size in sizes)
    gigabytes = sum(size.clips * size.seconds for size in sizes) * BYTES_PER_DOWNLOADED_SECOND / 1e9
    return Cost(f"Downloads: {videos:,} videos", videos * params.download.pause_seconds, gigabytes)


def _training(params: Params, sizes: dict[str, DatasetSize], widths: dict[str, int]) -> Cost:
    streams = checked_streams(params.streams)
    still = tuple(name for name, (kind, _) in streams.items() if kind == "image_model")
    runs: list[float] = []
    for task in params.tasks.values():
        rows = sum(sizes[name].rows for name in task.datasets)
        runs += estimate_run_seconds(params, task, rows, widths, still)
    model_bytes = 4 * 25 * params.model.width**2  # A matrix for each of about twenty adverbs.
    gigabytes = COPIES * len(runs) * model_bytes / 1e9
    return Cost(f"Training: {len(runs):,} runs", sum(runs) / cores(), gigabytes)


def estimate_costs(
    params: Params, sizes: dict[str, DatasetSize], zero_shot: dict[str, list[DatasetSize]]
) -> Iterator[Cost]:
    stages = 10 + 2 * len(params.datasets) + 5 * len(params.tasks) + 3 * len(zero_shot)
    yield Cost("Starting stages, and the report", SECONDS_PER_STAGE * stages)
    if captions := sum(size.captions_to_parse for size in sizes.values()):
        yield Cost(f"Mining: {captions:,} captions", captions * CORE_SECONDS_PER_CAPTION / cores())
    all_sizes = [*sizes.values(), *(size for sides in zero_shot.values() for size in sides)]
    if to_download := [size for size in all_sizes if size.videos_to_download]:
        yield _downloads(params, to_download)

    streams = _stream_costs(params.streams)
    extracted = list(streams.values())
    if params.views.stream:
        views = 2 * params.views.draws + 0.5  # Weak and strong views, and one at double speed.
        viewed = streams[params.views.stream]
        extracted.append(StreamCost(views * viewed.core_seconds, views * viewed.width))
    yield _extraction("Features", extracted, list(sizes.values()))
    yield _training(params, sizes, {name: int(cost.width) for name, cost in streams.items()})
    for name, sides in zero_shot.items():
        if sides:
            costs = _stream_costs(stream_settings(params.zero_shot[name]))
            yield _extraction(f"Features of {name}, without its training", [*costs.values()], sides)
