"""Zero-shot methods on real clips of unseen classes, alone and side by side."""

import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import combinations
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.measure import real_data
from benchmarks.result import Result
from pipeline.config.params import ActionSource, Dataset, Download, Views, ZeroShot
from pipeline.errors import UserError
from pipeline.evaluation.actions import score_actions
from pipeline.evaluation.halves import compare_on_halves
from pipeline.features.gather import gather_features
from pipeline.features.streams import open_streams
from pipeline.reporting.zero_shot import TITLES
from pipeline.storage.schemas import ACTION_ROWS, CLIPS
from pipeline.storage.tables import kept
from pipeline.video.clips import obtain_clips
from pipeline.video.decode import Span, probe_video, read_frames
from pipeline.video.encode import write_video
from pipeline.video.folder import videos_under, whole_clip
from pipeline.video.snippet import FRAME_RATE, SHORT_SIDE_PX, Image, centre
from pipeline.zero_shot.backbones import stream_settings
from pipeline.zero_shot.data import ActionData
from pipeline.zero_shot.recognise import Recogniser
from pipeline.zero_shot.split import keep_sides_apart, split_classes
from pipeline.zero_shot.training import logits_by_method

SPLITS, STUDENTS_T = 5, 2.776  # For 95%, with four degrees of freedom.
SPAN, TILED = Span(4, 6), "X-CLIP by tiles, as in `adverbs actions`"


def _squares(video: Path) -> list[Image]:
    frames = list(read_frames(video, SPAN))
    wanted = np.arange(2 * FRAME_RATE) / FRAME_RATE
    shown = np.searchsorted([frame.seconds for frame in frames], wanted, "right") - 1
    images = (frames[max(n, 0)].image for n in shown)
    return [image[centre(image.shape[0], image.shape[1], SHORT_SIDE_PX)] for image in images]


@cache
def _long_enough(name: str) -> list[Path]:
    videos = videos_under(real_data() / "videos/kinetics" / name)
    return [video for video in videos if next(probe_video(video))[0] >= (SPAN.end_seconds or 0)]


def _pairs(names: list[str], seed: int, out: Path) -> Iterator[tuple[Path, tuple[str, str]]]:
    """A video for every two of the classes."""
    random = np.random.default_rng(seed)
    for number, both in enumerate(combinations(names, 2)):
        choices = map(_long_enough, both)
        sides = [_squares(videos[random.integers(len(videos))]) for videos in choices]
        images = map(np.hstack, zip(*sides[:: random.choice([1, -1])], strict=True))
        timed = ((n / FRAME_RATE, (n + 1) / FRAME_RATE, image) for n, image in enumerate(images))
        write_video(path := out / f"pair{number}.mp4", timed)
        yield path, both


def _one_split(seed: int, out: Path) -> pd.DataFrame:
    folder = str(real_data() / "videos/kinetics")
    source = ActionSource(format="folders", labels=folder, clips=folder)
    methods: Any = ["pairwise", "nearest_neighbour", "xclip"]
    streams = {"dinov2": {"kind": "image_model"}}
    settings = ZeroShot(train=source, test=source, seed=seed, streams=streams, methods=methods)
    rows, classes = split_classes(settings)
    rows, classes = keep_sides_apart(rows, classes, CLIPS.of([]), settings)
    rows = rows.assign(start_seconds=SPAN.start_seconds, end_seconds=SPAN.end_seconds)
    dataset, download = (
        Dataset(captions="", clips=folder),
        Download(workers=1, pause_seconds=0, retries=0),
    )
    clips = pd.concat(
        obtain_clips(kept(rows), s, dataset, download).clips for s in ("train", "test")
    )

    tested = dict(classes.loc[classes["role"] == "test", ["action", "text"]].to_numpy())
    pairs = dict(_pairs(list(tested), seed, out))
    keys = {
        path: {"dataset": "test", "clip_id": path.stem, "video_id": path.stem} for path in pairs
    }
    # The box makes the streams see all of the picture, and not just its middle.
    wide = CLIPS.of(keys[path] | whole_clip(path) | {"box": [0, 0, 1, 1]} for path in pairs)
    clips = pd.concat([clips, wide], ignore_index=True)
    rows = pd.concat(
        [
            ACTION_ROWS.completed(rows),
            ACTION_ROWS.of(keys[p] | {"action": a} for p in pairs for a in pairs[p]),
        ]
    )
    views = Views(stream=None, draws=1, alone=True)
    status = gather_features(
        clips, open_streams(stream_settings(settings)), views, out / "features"
    )
    data = ActionData(rows, classes, clips, status, out / "features")
    logits = logits_by_method(data, settings, [0], out / "models")

    logits[TILED] = {side: own.copy() for side, own in logits["xclip"].items()}
    for place, scores in enumerate(Recogniser(tested).recognise_each(list(pairs)), -len(pairs)):
        assert not isinstance(scores, UserError)
        logits[TILED]["test"][0, place] = np.log([scores[name] for name in tested])
    videos = data.groups.iloc[data.test.clips]
    return score_actions(
        logits, data.held_out.truth, data.test.truth, videos, resamples=1, level=0.95
    )


def _seconds_for_halves() -> float:
    """Three methods at the size of UCF-101."""
    random = np.random.default_rng(0)
    truth = np.eye(101, dtype=bool)[random.integers(101, size=13_320)]
    logits = {name: random.normal(2 * truth)[None] for name in "abc"}
    started = time.perf_counter()
    compare_on_halves(logits, truth)
    return time.perf_counter() - started


def _with_interval(scores: list[float]) -> str:
    return f"{fmean(scores):.1f} ± {STUDENTS_T * stdev(scores) / len(scores) ** 0.5:.1f}"


def run() -> Result:
    scores: dict[tuple[str, ...], list[float]] = defaultdict(list)
    for seed in range(SPLITS):
        with tempfile.TemporaryDirectory() as scratch:
            table = _one_split(seed, Path(scratch)).query("decision == 'all'")
        for *key, score in table[["method", "part", "metric", "score"]].to_numpy():
            scores[tuple(key)].append(score)
    columns = {
        "One clip: top-1": ("one action", "top_1"),
        "Top-5": ("one action", "top_5"),
        "mAP": ("one action", "map"),
        "Side by side: mAP": ("several actions", "map"),
        "Less nearest neighbour": ("several actions", "map_gain"),
    }
    rows: list[dict[str, object]] = [
        {"Method": title}
        | {
            name: _with_interval(own)
            for name, key in columns.items()
            if (own := scores[method, *key])
        }
        for method, title in (TITLES | {TILED: TILED}).items()
    ]
    methods = {"pairwise": "pairwise", "xclip": "xclip", "default": TILED}
    quality = {
        f"{name}_map_gain_over_nearest_neighbour": fmean(
            scores[method, "several actions", "map_gain"]
        )
        for name, method in methods.items()
    } | {"halves_seconds": _seconds_for_halves()}
    return Result(rows, {}, {name: round(figure, 2) for name, figure in quality.items()})
