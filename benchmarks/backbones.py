"""Each pretrained network beside stock float32 transformers, on the same frames and cores."""

import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor

from benchmarks.measure import real_data
from benchmarks.natural_sets import own_streams
from benchmarks.result import Result
from benchmarks.xclip import same_top_1, stock_xclip
from pipeline.compute.allocator import keep_freed_memory
from pipeline.compute.overrides import one_opencv_thread
from pipeline.compute.tensor_threads import tensor_pool, torch_threads
from pipeline.compute.threads import cores
from pipeline.features.run_streams import ClipJob, extract_clips
from pipeline.features.streams import open_streams
from pipeline.features.views import View
from pipeline.video.decode import Span, read_video_info
from pipeline.video.sampling import read_snippets

REPEATS = 3
CLIPS = 1  # For each core.
SECONDS = 4  # Of each clip.
SIGLIP = "google/siglip-base-patch16-224"
Stock = Callable[[Tensor], Tensor]


def _stock_vjepa(stream: Any) -> Stock:
    model = transformers.VJEPA2ForVideoClassification.from_pretrained(
        stream._folder, crop_size=stream.identity["size_px"], dtype=torch.float32
    )
    return lambda pixels: model.pooler(model.vjepa2(pixels, skip_predictor=True).last_hidden_state)


def _stock_dinov2(stream: Any) -> Stock:
    model = stream._stock_model()
    return lambda pixels: model(pixels).last_hidden_state.mean(dim=1)


def _stock_siglip(stream: Any) -> Stock:
    model = stream._stock_model().vision_model
    return lambda pixels: model(pixels).pooler_output


CASES: dict[str, tuple[dict[str, Any], Callable[[Any], Stock]]] = {
    "video_model": ({"kind": "video_model"}, _stock_vjepa),
    "video_model, int8": ({"kind": "video_model", "precision": "int8"}, _stock_vjepa),
    "actions": ({"kind": "xclip"}, stock_xclip),
    "image_model": ({"kind": "image_model"}, _stock_dinov2),
    "image_model, SigLIP": (
        {"kind": "image_model", "model": SIGLIP, "pooling": "trained"},
        _stock_siglip,
    ),
}


def _timed(work: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def _compare(stream: Any, stock: Stock, clips: list[Any]) -> dict[str, float]:
    """Stock runs both with torch's own threads and in our pool, and the faster counts."""
    size = stream.window.seconds if stream.window else SECONDS
    calls = [clip[first : first + size] for clip in clips for first in range(0, SECONDS, size)]

    @torch.inference_mode()
    def stock_rows(snippets: Any) -> Any:
        return stock(stream._normalised(stream._pictures(snippets)).cpu()).numpy()

    def side_by_side(work: Callable[[Any], Any]) -> Any:
        with one_opencv_thread(), tensor_pool(cores()) as pool:
            return np.concatenate(list(pool.map(work, calls)))

    def in_turn() -> Any:
        with torch_threads(cores()):
            return np.concatenate([stock_rows(call) for call in calls])

    ways: list[Callable[[], Any]] = [
        partial(side_by_side, stream),
        partial(side_by_side, stock_rows),
        in_turn,
    ]
    rounds = [[_timed(way) for way in ways] for _ in range(REPEATS)]
    ours, *stocks = (median(seconds for seconds, _ in way) for way in zip(*rounds, strict=True))
    rows, expected, _ = (torch.from_numpy(result) for _, result in rounds[0])
    cosines = torch.cosine_similarity(rows[:, : expected.shape[1]], expected)
    video_seconds = SECONDS * len(clips)
    return {
        "Stock, ms a second of video": 1000 * min(stocks) / video_seconds,
        "Ours": 1000 * ours / video_seconds,
        "Ratio": min(stocks) / ours,
        "Least cosine, %": 100 * float(cosines.min()),
    }


def own_preset_speeds() -> dict[str, float]:
    """Seconds of video that the streams of `own` extract in a second, from files, once loaded."""
    streams: Any = open_streams(own_streams())
    views = {name: View(stream) for name, stream in streams.items()}
    for stream in streams.values():
        stream.ensure_loaded()
    samples = {"short": ("natural/dark/*.mp4", 12), "long": ("kinetics/*/*.mp4", 4)}
    speeds = {}
    for length, (pattern, count) in samples.items():
        files = sorted((real_data() / "videos").glob(pattern))[-count:]
        jobs = [ClipJob(file.name, file, Span(), list(views)) for file in files]
        seconds, _ = _timed(partial(list, extract_clips(views, jobs)))
        video_seconds = sum(read_video_info(file).seconds for file in files)
        speeds[f"own_{length}_clips_against_playing"] = round(video_seconds / seconds, 1)
    return speeds


def run() -> Result:
    keep_freed_memory()
    paths = sorted(real_data().glob("videos/kinetics/*/*.mp4"))[::7][: CLIPS * cores()]
    clips = [list(read_snippets(path, Span(0, SECONDS), is_whole=True)) for path in paths]
    results = {}
    for name, (settings, load_stock) in CASES.items():
        stream: Any = open_streams({"stream": settings})["stream"]
        stream.ensure_loaded()
        results[name] = _compare(stream, load_stock(stream), clips)
    return Result(
        [{"Case": name, **result} for name, result in results.items()],
        {name: round(result["Ratio"], 1) for name, result in results.items()} | own_preset_speeds(),
        {name: round(result["Least cosine, %"] / 100, 4) for name, result in results.items()}
        | {"actions_same_top_1": same_top_1()},
    )
