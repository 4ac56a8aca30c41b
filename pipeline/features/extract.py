"""Runs the streams over clips, decoding each clip once and none that is already stored."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import polars as pl
import torch

from pipeline.errors import UserError
from pipeline.features.shards import write_shards
from pipeline.features.store import FeatureStore
from pipeline.features.streams.base import Rows, Stream
from pipeline.files import fingerprint, locate, store
from pipeline.parallel import cores, in_threads
from pipeline.tables import FEATURE_STATUS, kept
from pipeline.video import decode
from pipeline.video.decode import BadClipError, Span

SNIPPETS_PER_BATCH = 8  # Memory depends on this, and not on the length of a video.
SAVE_EVERY_SECONDS = 20  # What a kill can lose.


def extract_clip(path: Path, span: Span, streams: dict[str, Stream]) -> dict[str, Rows]:
    parts: dict[str, list[Rows]] = {name: [] for name in streams}
    snippets = decode.read_snippets(path, span)
    while batch := list(islice(snippets, SNIPPETS_PER_BATCH)):
        for name, stream in streams.items():
            parts[name].append(stream(batch))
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


def _fill_stores(
    clips: dict[str, dict[str, Any]], streams: dict[str, Stream], stores: dict[str, FeatureStore]
) -> dict[str, BadClipError]:
    """Extracts what the stores lack, and returns the failures by key."""
    lacking = {key: [name for name in streams if key not in stores[name]] for key in clips}
    todo = [key for key in clips if lacking[key]]
    for name in {name for key in todo for name in lacking[key]}:
        streams[name].load()

    def extract(key: str) -> dict[str, Rows] | BadClipError:
        clip = clips[key]
        path = store() / clip["path"] if clip["origin"] == "store" else locate(clip["path"])
        if not path.exists():
            raise UserError(f"{path} has gone. Restore it, or rerun the download stage.")
        span = Span(clip["start_seconds"] or 0.0, clip["end_seconds"])
        try:
            return extract_clip(path, span, {name: streams[name] for name in lacking[key]})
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
                for name, rows in result.items():
                    stores[name].add(key, rows)
                if time.monotonic() - saved_at > SAVE_EVERY_SECONDS:
                    saved_at = save()
    finally:
        save()
    return failures


def extract_features(clips: pl.DataFrame, streams: dict[str, Stream], out: Path) -> pl.DataFrame:
    """Writes each stream's shards under `out` for a CLIPS table, and returns a FEATURE_STATUS."""
    identities = {
        name: stream.identity | {"decoder_version": decode.ALGORITHM_VERSION}
        for name, stream in streams.items()
    }
    stores = {name: FeatureStore(identity) for name, identity in identities.items()}
    keyed = [
        (fingerprint(clip["sha256"], clip["start_seconds"], clip["end_seconds"]), clip)
        for clip in clips.to_dicts()
    ]
    failures = _fill_stores({k: c for k, c in keyed if not c["dropped"]}, streams, stores)
    for key, clip in keyed:
        if key in failures:
            clip.update(dropped=failures[key].reason, detail=str(failures[key]))

    status = FEATURE_STATUS.of(clip for _, clip in keyed)
    if kept(status).is_empty():
        example = status.row(0, named=True)
        raise UserError(
            f"None of the {status.height} clips can be used; {example['clip_id']}, for one, is "
            f"{example['dropped']} ({example['detail'] or 'no such file'}). Check each dataset's "
            "`videos` and `missing_clips`."
        )
    good = [((c["dataset"], c["clip_id"]), key) for key, c in keyed if not c["dropped"]]
    for name, identity in identities.items():
        write_shards(out / name, identity, ((clip, stores[name][key]) for clip, key in good))
    return status
