"""I3D, TV-L1 and whole clips against a plain baseline, with every model already loaded."""

import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from benchmarks.measure import i3d_weights, real_data
from benchmarks.plain_i3d import PlainI3D
from benchmarks.result import Result
from pipeline.compute.allocator import keep_freed_memory
from pipeline.compute.gpu_check import CPU
from pipeline.compute.overrides import one_opencv_thread
from pipeline.compute.tensor_threads import tensor_pool
from pipeline.compute.threads import cores
from pipeline.errors import BadClipError
from pipeline.features.backbones.flow import Grey, flow_fields
from pipeline.features.backbones.tvl1_device import tvl1_on
from pipeline.features.run_streams import ClipJob, extract_clips
from pipeline.features.streams import open_streams
from pipeline.features.streams.base import Stream, central_square
from pipeline.features.streams.i3d import CROP_PX, FLOW_LIMIT_PX
from pipeline.features.views import View
from pipeline.video.decode import Span
from pipeline.video.sampling import read_snippets
from pipeline.video.snippet import Snippet

CLIPS = 4  # The baseline takes three minutes for this many.
SPAN = Span(2, 5)
REPEATS = 4  # Our I3D would otherwise be timed over two seconds.
Pair = tuple[Grey, Grey]

cropped = partial(central_square, side_px=CROP_PX)


def _opencv_tvl1(pairs: Sequence[Pair]) -> list[Any]:
    estimator = cv2.optflow.DualTVL1OpticalFlow_create()  # type: ignore[attr-defined]
    return [estimator.calc(*pair, None) for pair in pairs]


def _our_tvl1(pairs: Sequence[Pair]) -> list[Any]:
    return list(tvl1_on(CPU, pairs).numpy())


class Baseline:
    """OpenCV's TV-L1 and plain I3D, each with its own threads, on the frames that we use."""

    def __init__(self, weights: dict[str, Path]) -> None:
        self._networks = {name: PlainI3D(path) for name, path in weights.items()}
        self._networks["i3d_rgb"](torch.zeros(1, 16, 224, 224, 3))
        self.seconds: dict[str, float] = defaultdict(float)
        self.snippets: list[Snippet] = []
        self.flows: list[tuple[Pair, Any]] = []
        self.features: dict[str, list[Any]] = {name: [] for name in weights}

    def _estimate(self, pairs: list[Pair]) -> list[Any]:
        with timed(self.seconds, "tvl1"):
            fields = _opencv_tvl1(pairs)
        self.flows += zip(pairs, fields, strict=True)
        return fields

    def extract(self, path: Path) -> None:
        with timed(self.seconds, "clip"):
            for snippet in read_snippets(path, SPAN):
                self.snippets.append(snippet)
                flow = np.array(list(map(cropped, flow_fields([snippet], self._estimate)[0])))
                self._embed("i3d_flow", flow.clip(-FLOW_LIMIT_PX, FLOW_LIMIT_PX) / FLOW_LIMIT_PX)
                with timed(self.seconds, "i3d"):
                    frames = np.array(list(map(cropped, snippet.frames)), np.float32)
                    self._embed("i3d_rgb", frames / 127.5 - 1)

    def _embed(self, name: str, video: Any) -> None:
        self.features[name] += self._networks[name](torch.from_numpy(video)[None]).tolist()


@contextmanager
def timed(seconds: Any, case: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    seconds[case] += time.perf_counter() - started


def _in_parallel(work: Callable[[Any], Any], items: Sequence[Any], size: int = 1) -> list[Any]:
    with one_opencv_thread(), tensor_pool(cores()) as pool:
        calls = [items[first : first + size] for first in range(0, len(items), size)]
        return [result for results in pool.map(work, calls) for result in results]


def _extract(streams: dict[str, Stream], paths: list[Path]) -> dict[str, Any]:
    jobs = [ClipJob(path.name, path, SPAN, list(streams)) for path in paths]
    views = {name: View(stream) for name, stream in streams.items()}
    outcomes = [
        rows for _, rows in extract_clips(views, jobs) if not isinstance(rows, BadClipError)
    ]
    return {name: np.concatenate([rows[name] for rows in outcomes]) for name in streams}


def _least_cosine(ours: Any, theirs: Any) -> float:
    first, second = (
        torch.tensor(np.array(features), dtype=torch.float64) for features in (ours, theirs)
    )
    return float(torch.cosine_similarity(first, second).min())


def _mean_px(fields: Sequence[Any], others: Sequence[Any]) -> float:
    gaps = [np.linalg.norm(a - b, axis=-1).mean() for a, b in zip(fields, others, strict=True)]
    return float(np.mean(gaps))


def _errors_on_known_motion(pictures: list[Grey]) -> dict[str, float]:
    """The error in the central crop, for real frames with a random shift, turn and zoom."""
    draw = np.random.default_rng(0).uniform
    pairs = []
    truths = []
    for picture in pictures:
        height, width = picture.shape
        matrix = cv2.getRotationMatrix2D((width / 2, height / 2), draw(-1, 1), draw(0.98, 1.02))
        matrix = matrix + np.c_[np.zeros((2, 2)), draw(-4, 4, 2)]
        moved = cv2.warpAffine(
            picture, matrix, (width, height), None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT
        )
        places = np.stack(np.meshgrid(range(width), range(height)), axis=-1)
        pairs.append((picture, moved))
        truths.append(cropped(places @ matrix[:, :2].T + matrix[:, 2] - places))
    return {
        f"known_motion_px_{side}": _mean_px([cropped(estimate([p])[0]) for p in pairs], truths)
        for side, estimate in {"ours": _our_tvl1, "opencv": _opencv_tvl1}.items()
    }


def run() -> Result:
    keep_freed_memory()  # As our commands do. The baseline gains from it too.
    videos = sorted((real_data() / "videos/kinetics").glob("*/*.mp4"))
    warming, *paths = random.Random(1).sample(videos, CLIPS + 1)
    weights = i3d_weights()
    baseline = Baseline(weights)
    for path in paths:
        baseline.extract(path)

    def streams(flow: str) -> dict[str, Any]:
        settings = {name: {"weights": str(path)} for name, path in weights.items()}
        opened = open_streams(settings | {"i3d_flow": settings["i3d_flow"] | {"flow": flow}})
        _extract(opened, [warming, warming])  # type: ignore[arg-type]
        return opened

    seconds: dict[str, float] = defaultdict(float)
    features = {}
    for case, both in {"clip": streams("tvl1"), "clip_dis": streams("dis")}.items():
        with timed(seconds, case):
            features[case] = _extract(both, paths)
    rgb = both["i3d_rgb"]
    with timed(seconds, "i3d"):
        _in_parallel(rgb, baseline.snippets * REPEATS, rgb.snippets_per_call)
    seconds["i3d"] /= REPEATS
    pairs, their_fields = zip(*baseline.flows, strict=True)
    with timed(seconds, "tvl1"):
        fields = _in_parallel(_our_tvl1, pairs)

    baseline.seconds["clip_dis"] = baseline.seconds["clip"]
    units = dict.fromkeys(["i3d", "clip", "clip_dis"], ("second of video", len(baseline.snippets)))
    units["tvl1"] = "pair of frames", len(pairs)
    cosine = partial(_least_cosine, theirs=baseline.features["i3d_flow"])
    quality = {
        "i3d_cosine": _least_cosine(features["clip"]["i3d_rgb"], baseline.features["i3d_rgb"]),
        "clip_flow_cosine": cosine(features["clip"]["i3d_flow"]),
        "clip_dis_flow_cosine": cosine(features["clip_dis"]["i3d_flow"]),
        "tvl1_px_from_opencv": _mean_px(fields, their_fields),
        **_errors_on_known_motion([before for before, _ in pairs[:: len(pairs) // 12]]),
    }
    rows: list[dict[str, object]] = [
        {
            "Case": case,
            "For each": unit,
            "Baseline ms": 1000 * baseline.seconds[case] / count,
            "Our ms": 1000 * seconds[case] / count,
        }
        for case, (unit, count) in units.items()
    ]
    return Result(
        rows,
        {case: round(baseline.seconds[case] / seconds[case], 1) for case in units},
        {name: round(figure, 3 if "px" in name else 5) for name, figure in quality.items()},
    )
