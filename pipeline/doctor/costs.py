"""Time and disk for a first run, from rates measured on two CPU cores."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pipeline.compute.threads import cores
from pipeline.config.params import Params, Task
from pipeline.doctor.sizes import DatasetSize
from pipeline.features.streams import checked_streams
from pipeline.learning.jobs import PROBE_EPOCHS, rough_seconds
from pipeline.learning.methods import find_method
from pipeline.learning.methods.linear_probe import LinearProbe
from pipeline.zero_shot.backbones import stream_settings

# For each kind of stream: a core's seconds for a second of video, and its usual width.
STREAM_COSTS = {
    "i3d_rgb": (0.3, 1024),
    "i3d_flow": (2.2, 1024),
    "image_model": (0.2, 384),
    "imported": (0.001, 1024),
    "motion": (0.05, 52),
    "xclip": (1.0, 512),
}
DIS_FLOW_SECONDS, DECODING_SECONDS, PARSING_SECONDS = 0.5, 0.04, 0.04  # The last is for a caption.
SECONDS_PER_STAGE, BYTES_PER_DOWNLOADED_SECOND = 3, 120_000
COPIES = 3  # In the store, the study and DVC's cache.


@dataclass(frozen=True)
class Cost:
    work: str
    seconds: float
    gigabytes: float = 0


def _stream_costs(streams: dict[str, dict[str, Any]]) -> dict[str, tuple[float, int]]:
    costs = {}
    for name, (kind, own) in checked_streams(streams).items():
        seconds, width = STREAM_COSTS.get(kind, STREAM_COSTS["i3d_rgb"])
        seconds = DIS_FLOW_SECONDS if getattr(own, "flow", None) == "dis" else seconds
        costs[name] = seconds * (0.05 + 0.95 * (getattr(own, "size_px", 224) / 224) ** 2), width
    return costs


def _extraction(work: str, costs: list[tuple[float, float]], sizes: list[DatasetSize]) -> Cost:
    video_seconds = sum(size.clips * size.seconds for size in sizes)
    rate = DECODING_SECONDS + sum(seconds for seconds, _ in costs)
    size_bytes = COPIES * 4 * video_seconds * sum(width for _, width in costs)
    return Cost(
        f"{work}: {video_seconds / 3600:,.1f} h of video",
        video_seconds * rate / cores(),
        size_bytes / 1e9,
    )


def _runs(params: Params, task: Task, sizes: list[DatasetSize], channels: int) -> Iterator[float]:
    """A core's seconds for each run of one seed."""
    pool = sum(size.rows for size in sizes) * (1 - getattr(task, "test", 0.2) - task.validation)
    sweep = len(params.smoothing) * len(params.tau) * len(params.k)
    ablations = (
        task.ablations.model_dump(exclude={"regime"}, exclude_none=True) if task.ablations else {}
    )
    for regime in task.regimes:
        share = (
            float(regime[:-1]) / 100
            if regime.endswith("%")
            else 0.5
            if regime == task.regimes[0]
            else 1
        )
        labelled = share * pool
        drawn = (
            task.action_only_ratio * labelled if task.action_only_ratio else pool - labelled
        ) * (share < 1)
        steps = math.ceil(labelled / params.learning.batch_size)
        yield params.warmup.epochs * rough_seconds(steps, labelled, channels)
        for name in task.methods or params.train.methods:
            method, variants = find_method(name), 1
            if issubclass(method, LinearProbe):
                yield PROBE_EPOCHS * rough_seconds(0, pool, channels) / len(params.learning.seeds)
            elif (drawn or not method.uses_action_only) and (
                params.views.stream or not method.views
            ):
                if name == "pseudo_adverbs":
                    is_ablated = task.ablations and task.ablations.regime == regime
                    variants = sweep + (
                        sum(len(v) - 1 for v in ablations.values()) if is_ablated else 0
                    )
                own = getattr(params.train, method.section) if method.section else params.train
                rows = labelled + drawn * method.uses_action_only
                yield from [own.epochs * rough_seconds(steps, rows, channels)] * variants


def estimate_costs(
    params: Params, sizes: dict[str, DatasetSize], zero_shot: dict[str, list[DatasetSize]]
) -> Iterator[Cost]:
    stages = 10 + 2 * len(params.datasets) + 5 * len(params.tasks) + 3 * len(zero_shot)
    yield Cost("Starting stages, and the report", SECONDS_PER_STAGE * stages)
    if captions := sum(size.captions_to_parse for size in sizes.values()):
        yield Cost(f"Mining: {captions:,} captions", captions * PARSING_SECONDS / cores())
    every = [*sizes.values(), *(size for own in zero_shot.values() for size in own)]
    if videos := sum(size.videos_to_download for size in every):
        seconds = sum(size.clips * size.seconds for size in every if size.videos_to_download)
        gigabytes = seconds * BYTES_PER_DOWNLOADED_SECOND / 1e9
        yield Cost(
            f"Downloads: {videos:,} videos", videos * params.download.pause_seconds, gigabytes
        )

    streams = _stream_costs(params.streams)
    costs: list[tuple[float, float]] = list(streams.values())
    if params.views.stream:
        views = 2 * params.views.draws + 0.5
        costs.append(
            (views * streams[params.views.stream][0], views * streams[params.views.stream][1])
        )
    yield _extraction("Features", costs, list(sizes.values()))

    channels, seeds = sum(width for _, width in streams.values()), len(params.learning.seeds)
    runs = seeds * [
        seconds
        for task in params.tasks.values()
        for seconds in _runs(params, task, [sizes[name] for name in task.datasets], channels)
    ]
    model_bytes = 4 * 25 * params.model.width**2  # For some twenty adverbs.
    yield Cost(
        f"Training: {len(runs):,} runs", sum(runs) / cores(), COPIES * len(runs) * model_bytes / 1e9
    )
    for name, own in ((name, own) for name, own in zero_shot.items() if own):
        own_costs = _stream_costs(stream_settings(params.zero_shot[name])).values()
        yield _extraction(f"Features of {name}, without its training", list(own_costs), own)
