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
from pipeline.config.params import ActionSource, Download, ZeroShot
from pipeline.errors import UserError
from pipeline.evaluation.actions import score_actions
from pipeline.evaluation.halves import compare_on_halves
from pipeline.features.extract import write_features
from pipeline.features.streams import open_streams
from pipeline.reporting.zero_shot import TITLES
from pipeline.storage.schemas import ACTION_ROWS, CLIPS
from pipeline.video.clips import whole_clip
from pipeline.video.decode import Span, read_frames, read_video_info
from pipeline.video.encode import at_frame_rate, write_video
from pipeline.video.folder import videos_under
from pipeline.video.snippet import FRAME_RATE, SHORT_SIDE_PX, Image, centre
from pipeline.zero_shot.backbones import stream_settings
from pipeline.zero_shot.data import ActionData
from pipeline.zero_shot.recognise import Recogniser
from pipeline.zero_shot.split import keep_sides_apart, obtain_both_sides, split_classes
from pipeline.zero_shot.training import logits_by_method

SPLITS = 5
STUDENTS_T = 2.776  # For a 95% interval with four degrees of freedom.
SPAN = Span(4, 6)
TILED = "X-CLIP by tiles, as in `adverbs actions`"
COLUMNS = {
    "One clip: top-1": ("one action", "top_1"),
    "Top-5": ("one action", "top_5"),
    "mAP": ("one action", "map"),
    "Side by side: mAP": ("several actions", "map"),
    "Difference from nearest neighbour": ("several actions", "map_gain"),
}


def _square_frames(video: Path) -> list[Image]:
    frames = list(read_frames(video, SPAN))
    wanted = np.arange(2 * FRAME_RATE) / FRAME_RATE
    shown = np.searchsorted([frame.seconds for frame in frames], wanted, "right") - 1
    images = (frames[max(n, 0)].image for n in shown)
    return [image[centre(image.shape[0], image.shape[1], SHORT_SIDE_PX)] for image in images]


@cache
def _long_videos(name: str) -> list[Path]:
    videos = videos_under(real_data() / "videos/kinetics" / name)
    return [video for video in videos if read_video_info(video).seconds >= (SPAN.end_seconds or 0)]


def _write_pairs(names: list[str], seed: int, out: Path) -> Iterator[tuple[Path, tuple[str, str]]]:
    """For every two classes, writes a video that shows a clip of each side by side."""
    random = np.random.default_rng(seed)
    for number, pair in enumerate(combinations(names, 2)):
        halves = [
            _square_frames(videos[random.integers(len(videos))])
            for videos in map(_long_videos, pair)
        ]
        if random.choice([False, True]):
            halves.reverse()
        path = out / f"pair{number}.mp4"
        write_video(path, at_frame_rate(map(np.hstack, zip(*halves, strict=True)), FRAME_RATE))
        yield path, pair


def _score_split(seed: int, out: Path) -> pd.DataFrame:
    folder = str(real_data() / "videos/kinetics")
    source = ActionSource(format="folders", labels=folder, clips=folder)
    methods: Any = ["pairwise", "nearest_neighbour", "xclip"]
    streams = {"dinov2": {"kind": "image_model"}}
    settings = ZeroShot(train=source, test=source, seed=seed, streams=streams, methods=methods)
    rows, classes = split_classes(settings)
    rows, classes = keep_sides_apart(rows, classes, CLIPS.of([]), settings)
    rows = rows.assign(start_seconds=SPAN.start_seconds, end_seconds=SPAN.end_seconds)
    download = Download(workers=1, pause_seconds=0, retries=0)
    clips = obtain_both_sides(rows, settings, download, out)

    tested = dict(classes.loc[classes["role"] == "test", ["action", "text"]].to_numpy())
    pairs = dict(_write_pairs(list(tested), seed, out))
    pair_clips = []
    pair_rows = []
    for path, actions in pairs.items():
        key = {"dataset": "test", "clip_id": path.stem, "video_id": path.stem}
        # The box makes the streams see the whole picture, and not only its middle.
        pair_clips.append(key | whole_clip(path) | {"box": [0, 0, 1, 1]})
        pair_rows += [key | {"action": action} for action in actions]
    clips = pd.concat([clips, CLIPS.of(pair_clips)], ignore_index=True)
    rows = pd.concat([ACTION_ROWS.completed(rows), ACTION_ROWS.of(pair_rows)], ignore_index=True)
    status = write_features(clips, open_streams(stream_settings(settings)), out / "features")
    data = ActionData(rows, classes, clips, status, out / "features")
    logits = logits_by_method(data, settings, [0], out / "models")

    logits[TILED] = {name: array.copy() for name, array in logits["xclip"].items()}
    # The pairs are the last test clips.
    for position, scores in enumerate(Recogniser(tested).recognise_each(list(pairs)), -len(pairs)):
        assert not isinstance(scores, UserError)
        logits[TILED]["test"][0, position] = np.log([scores[name] for name in tested])
    groups = data.groups.iloc[data.test.clips]
    return score_actions(
        logits, data.held_out.truth, data.test.truth, groups, resamples=1, level=0.95
    )


def _seconds_for_halves() -> float:
    """Times the comparison on random halves, for three methods at the size of UCF-101."""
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
            table = _score_split(seed, Path(scratch)).query("decision == 'all'")
        for *key, score in table[["method", "part", "metric", "score"]].to_numpy():
            scores[tuple(key)].append(score)
    rows = []
    for method, title in (TITLES | {TILED: TILED}).items():
        row: dict[str, object] = {"Method": title}
        for heading, key in COLUMNS.items():
            if scores[method, *key]:
                row[heading] = _with_interval(scores[method, *key])
        rows.append(row)
    methods = {"pairwise": "pairwise", "xclip": "xclip", "default": TILED}
    quality = {
        f"{name}_map_gain_over_nearest_neighbour": fmean(
            scores[method, "several actions", "map_gain"]
        )
        for name, method in methods.items()
    } | {"halves_seconds": _seconds_for_halves()}
    return Result(rows, {}, {name: round(figure, 2) for name, figure in quality.items()})
