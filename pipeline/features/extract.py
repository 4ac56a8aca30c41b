"""Runs the streams over clips, decoding each clip once and none that is already stored."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from pipeline.errors import UserError
from pipeline.features.store import FeatureStore
from pipeline.features.streams.base import Rows
from pipeline.features.views import View
from pipeline.files import fingerprint, locate, store
from pipeline.parallel import cores, in_threads
from pipeline.video.decode import BadClipError, Span, read_frames
from pipeline.video.sampling import Sampler
from pipeline.video.snippet import Snippet

SNIPPETS_PER_BATCH = 8  # Memory depends on this, and not on the length of a video.
SAVE_EVERY_SECONDS = 20  # What a kill can lose.


def clip_key(clip: dict[str, Any]) -> str:
    """Names a row of a CLIPS table by its pixels, wherever its file lies."""
    return fingerprint(clip["sha256"], clip["start_seconds"], clip["end_seconds"])


def _batches(path: Path, span: Span, speeds: set[int]) -> Iterator[tuple[int, list[Snippet]]]:
    samplers = {speed: Sampler(speed) for speed in speeds}
    pending: dict[int, list[Snippet]] = {speed: [] for speed in speeds}
    for frame in read_frames(path, span):
        for speed, sampler in samplers.items():
            for snippet in sampler.feed(frame):
                pending[speed].append(snippet)
                if len(pending[speed]) == SNIPPETS_PER_BATCH:
                    yield speed, pending[speed]
                    pending[speed] = []
    for speed, sampler in samplers.items():
        if last := [*pending[speed], *sampler.finish()]:
            yield speed, last


def extract_clip(path: Path, span: Span, key: str, views: dict[str, View]) -> dict[str, Rows]:
    embedders = {name: view.for_clip(key) for name, view in views.items()}
    parts: dict[str, list[Rows]] = {name: [] for name in views}
    for speed, batch in _batches(path, span, {view.speed for view in views.values()}):
        for name in (name for name, view in views.items() if view.speed == speed):
            parts[name].append(embedders[name](batch))
            if not np.isfinite(parts[name][-1]).all():
                raise BadClipError("not_finite", f"the {name} stream gave NaN or infinity")
    return {name: np.concatenate(rows) for name, rows in parts.items()}


@contextmanager
def _one_thread_per_clip() -> Iterator[None]:
    """Whole clips side by side use the cores better than threads within each operation."""
    torch_threads, opencv_threads = torch.get_num_threads(), cv2.getNumThreads()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        torch.set_num_threads(torch_threads)
        cv2.setNumThreads(opencv_threads)


def fill_stores(
    rows: list[dict[str, Any]], views: dict[str, View], stores: dict[str, FeatureStore]
) -> dict[str, BadClipError]:
    """Extracts what the stores lack for these rows of CLIPS, and returns the failures by key."""
    clips = {clip_key(clip): clip for clip in rows}
    lacking = {key: [name for name in views if key not in stores[name]] for key in clips}
    todo = [key for key in clips if lacking[key]]
    for stream in {views[name].stream for key in todo for name in lacking[key]}:
        stream.load()

    def extract(key: str) -> dict[str, Rows] | BadClipError:
        clip = clips[key]
        path = store() / clip["path"] if clip["origin"] == "store" else locate(clip["path"])
        if not path.exists():
            raise UserError(f"{path} has gone. Restore it, or rerun the download stage.")
        span = Span(clip["start_seconds"] or 0.0, clip["end_seconds"])
        try:
            return extract_clip(path, span, key, {name: views[name] for name in lacking[key]})
        except BadClipError as error:
            return error.with_traceback(None)  # A traceback would keep the frames alive.

    def save() -> float:
        for stream_store in stores.values():
            stream_store.save()
        return time.monotonic()

    failures = {}
    saved_at = time.monotonic()
    try:
        with _one_thread_per_clip():
            results = in_threads(extract, todo, cores(), "Extracting", "clips")
            for key, result in zip(todo, results, strict=True):
                if isinstance(result, BadClipError):
                    failures[key] = result
                    continue
                for name, features in result.items():
                    stores[name].add(key, features)
                if time.monotonic() - saved_at > SAVE_EVERY_SECONDS:
                    saved_at = save()
    finally:
        save()
    return failures
