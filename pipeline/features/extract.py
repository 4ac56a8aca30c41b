"""The path from clips to features. It has three steps, and each uses the one before it.

1. `run_streams.extract_clips` decodes clips and runs the streams on this machine.
2. `ExtractedClips` does that for what the store lacks, here or on a cluster, and stores it.
3. `write_features` does that for a table of clips, and writes a folder of features.
"""

import hashlib
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from pipeline.compute import cluster
from pipeline.config.params import Views
from pipeline.errors import BadClipError, UserError
from pipeline.features.arrays import FeatureArray
from pipeline.features.run_streams import ClipFeatures, ClipJob, extract_clips
from pipeline.features.shards import FeatureWriter, Manifest, ShardWriter
from pipeline.features.store import FeatureStore
from pipeline.features.streams.base import Stream
from pipeline.features.streams.imported import Imported
from pipeline.features.streams.quality import FrameRate
from pipeline.features.views import View, quality_view, training_views
from pipeline.storage.schemas import FEATURE_STATUS
from pipeline.storage.tables import kept, records
from pipeline.video.clips import clip_key, source_of
from pipeline.video.misread import misread_among

SAVE_EVERY_SECONDS = 20  # A kill loses this much work, and the clips in progress.
CLIPS_PER_CORE = 4  # The size of one task on a cluster.
LEAST_DISTINCT_VALUES = 6  # A second with fewer says too little to identify a clip.
_FRAME_RATE = "frame rate"  # No stream in the params can have this name.

ClipRow = dict[str, Any]  # A row of a CLIPS table.


class ExtractedClips:
    """The features of some clips, in the store. Making one extracts whatever the store lacks."""

    def __init__(self, clips: Sequence[ClipRow], views: Mapping[str, View]) -> None:
        self._stores = {
            name: FeatureStore(view.identity, view.earlier_identity) for name, view in views.items()
        }
        self._failures: dict[str, BadClipError] = {}
        if jobs := self._missing_work({clip_key(clip): clip for clip in clips}):
            self._extract(jobs, views)

    def features_of(self, clip: ClipRow) -> ClipFeatures:
        """Raises BadClipError if the clip could not be extracted."""
        key = clip_key(clip)
        if key in self._failures:
            raise self._failures[key]
        return {name: store[key] for name, store in self._stores.items()}

    def _missing_work(self, clips: dict[str, ClipRow]) -> list[ClipJob]:
        """What was never stored, and what release 0.1.0 stored from videos that it misread."""
        old_keys = {key for store in self._stores.values() for key in store.from_first_release}
        old_clips = [clips[key] for key in sorted(old_keys & clips.keys())]
        misread = misread_among({clip["sha256"]: source_of(clip)[0] for clip in old_clips})
        jobs = []
        for key, clip in clips.items():
            was_misread = clip["sha256"] in misread
            missing = [
                name
                for name, store in self._stores.items()
                if key not in store or (was_misread and key in store.from_first_release)
            ]
            if missing:
                jobs.append(ClipJob(key, *source_of(clip), missing))
        return jobs

    def _extract(self, jobs: list[ClipJob], views: Mapping[str, View]) -> None:
        results = cluster.spread(partial(extract_clips, views), jobs, CLIPS_PER_CORE)
        saved_at = time.monotonic()
        with ExitStack() as cleanup:
            cleanup.callback(self._save)
            cleanup.callback(results.close)
            for key, result in tqdm(results, "Extracting", len(jobs), unit=" clips", mininterval=1):
                if isinstance(result, BadClipError):
                    self._failures[key] = result
                    continue
                for name, rows in result.items():
                    self._stores[name].add(key, rows)
                if time.monotonic() - saved_at > SAVE_EVERY_SECONDS:
                    self._save()
                    saved_at = time.monotonic()

    def _save(self) -> None:
        for store in self._stores.values():
            store.save()


def _plan_views(
    streams: Mapping[str, Stream | Imported], settings: Views | None
) -> tuple[dict[str, View], Manifest]:
    """All the views to extract, plain and augmented, and the manifest that lists them."""
    plain = {name: View(stream) for name, stream in streams.items() if isinstance(stream, Stream)}
    if settings is None or settings.stream is None:
        return plain, Manifest(list(streams), None, {}, "views.stream is null")
    if settings.stream not in plain:
        reason = f"the {settings.stream} features are imported, so there is no video to augment"
        return plain, Manifest(list(streams), None, {}, reason)
    augmented = training_views(settings.stream, plain[settings.stream].stream, settings.draws)
    names_by_kind: dict[str, list[str]] = {}
    for name, view in augmented.items():
        names_by_kind.setdefault(str(view.kind), []).append(name)
    return augmented | plain, Manifest(list(streams), settings.stream, names_by_kind, None)


def _features_sha256(arrays: list[FeatureArray]) -> str | None:
    """Identifies a clip by its features, which a copy shares even in another container.

    Features with hardly any variety, such as the motion of a still picture, identify nothing.
    """
    seconds = (np.concatenate(rows) for rows in zip(*arrays, strict=False))
    if all(len(np.unique(second)) < LEAST_DISTINCT_VALUES for second in seconds):
        return None
    return hashlib.sha256(b"".join(rows.tobytes() for rows in arrays)).hexdigest()


def write_features(
    clips: pd.DataFrame,
    streams: Mapping[str, Stream | Imported],
    out: Path,
    view_settings: Views | None = None,
    layout: type[FeatureWriter] = ShardWriter,
) -> pd.DataFrame:
    """Writes the features of a CLIPS table under `out`, and returns a FEATURE_STATUS table.

    A clip gets every stream or none. If there are no streams, the frame rate of each second is
    written instead, so that every clip is still checked and its length is known.
    """
    streams = streams or {"rate": FrameRate()}
    imported = {name: stream for name, stream in streams.items() if isinstance(stream, Imported)}
    views, manifest = _plan_views(streams, view_settings)
    writers = {name: layout(out, name, stream.identity) for name, stream in imported.items()}
    for name, view in views.items():
        writers[name] = layout(out, name, view.identity_like(layout.stored_identity(out, name)))
    if views:
        views[_FRAME_RATE] = quality_view(views, FrameRate())
    extracted = ExtractedClips(records(kept(clips).dropna(subset="path")), views)

    def write_clip(clip: ClipRow) -> None:
        if views and clip["path"] is None:
            raise BadClipError("not_in_folder", "it has arrays but no video")
        features = extracted.features_of(clip)
        for name, stream in imported.items():
            features[name] = stream.read(clip["clip_id"], clip["arrays"] or [])
        if views:
            clip["frame_rate"] = round(float(np.median(features[_FRAME_RATE])), 1)
        lengths = {name: len(features[name]) for name in streams}
        if len(set(lengths.values())) > 1:
            clip["detail"] = f"trimmed to the shortest of {lengths}"
        clip["features_sha256"] = _features_sha256([features[name] for name in streams])
        for name, writer in writers.items():
            writer.add((clip["dataset"], clip["clip_id"]), features[name][: min(lengths.values())])

    status = records(clips)
    for clip in tqdm(status, "Writing", unit=" clips", mininterval=1, delay=2):
        try:
            if not clip["dropped"]:
                write_clip(clip)
        except BadClipError as error:
            clip.update(dropped=error.reason, detail=str(error))
    if all(clip["dropped"] for clip in status):
        example = status[0]
        raise UserError(
            f"None of the {len(status)} clips can be used. For example, {example['clip_id']} is "
            f"{example['dropped']} ({example['detail'] or 'no such file'}). Check the files "
            "and, in a study, each dataset's `clips` and `missing_clips`."
        )
    for writer in writers.values():
        writer.finish()
    if layout.has_index:
        manifest.write(out)
    return FEATURE_STATUS.of(status)
