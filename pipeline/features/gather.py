"""The features of a study's clips, extracted or imported. A clip has every stream or none."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from pipeline.config.params import Views
from pipeline.errors import UserError
from pipeline.features.fill import fill_stores
from pipeline.features.per_clip import PerClipWriter
from pipeline.features.shards import Manifest, ShardWriter, read_record
from pipeline.features.store import FeatureStore
from pipeline.features.streams.base import Rows, Stream
from pipeline.features.streams.frame_rate import FrameRate
from pipeline.features.streams.imported import Imported
from pipeline.features.views import View, beside, training_views
from pipeline.storage.schemas import FEATURE_STATUS
from pipeline.storage.tables import kept, records
from pipeline.video.faults import BadClipError
from pipeline.video.places import clip_key

LEAST_DISTINCT_VALUES = 16
_RATE = "frame rate"  # No stream can have this name.


def _choose_views(
    streams: Mapping[str, Stream | Imported], settings: Views
) -> tuple[dict[str, View], Manifest]:
    if settings.stream is None:
        return {}, Manifest(list(streams), None, {}, "views.stream is null")
    stream = streams[settings.stream]
    if isinstance(stream, Imported):
        reason = f"the {settings.stream} features are imported, so there is no video to augment"
        return {}, Manifest(list(streams), None, {}, reason)
    views = training_views(settings.stream, stream, settings.draws)
    draws: dict[str, list[str]] = {}
    for name, view in views.items():
        draws.setdefault(str(view.kind), []).append(name)
    return views, Manifest(list(streams), settings.stream, draws, None)


def _content(streams: list[Rows]) -> str | None:
    """Names a clip by its features, which a copy shares even in another container.

    Features with hardly any variety, like the motion of a still picture, name no clip.
    """
    first_second = np.concatenate([rows[0] for rows in streams])
    if len(np.unique(first_second)) < LEAST_DISTINCT_VALUES:
        return None
    return hashlib.sha256(b"".join(rows.tobytes() for rows in streams)).hexdigest()


def gather_features(
    clips: pd.DataFrame,
    streams: Mapping[str, Stream | Imported],
    settings: Views,
    out: Path,
    writer: type[ShardWriter | PerClipWriter] = ShardWriter,
) -> pd.DataFrame:
    """Writes the features under `out` for a CLIPS table, and returns a FEATURE_STATUS table."""
    imported = {name: stream for name, stream in streams.items() if isinstance(stream, Imported)}
    views, manifest = _choose_views(streams, settings)
    views |= {name: View(stream) for name, stream in streams.items() if isinstance(stream, Stream)}
    identities = {name: stream.identity for name, stream in imported.items()}
    for name, view in views.items():
        identities[name] = view.identity_like(read_record(writer.record_file(out, name)))
    writers = {name: writer(out, name, identity) for name, identity in identities.items()}
    if views:
        views[_RATE] = beside(views, FrameRate())
    stores = {
        name: FeatureStore(view.identity, view.earlier_identity) for name, view in views.items()
    }
    failures = fill_stores(records(kept(clips).dropna(subset="path")), views, stores)

    def features_of(clip: dict[str, Any]) -> dict[str, Rows]:
        if views and clip["path"] is None:
            raise BadClipError("not_in_folder", "it has arrays but no video")
        if failure := failures.get(key := clip_key(clip)):
            raise failure
        arrays = {n: s.read(clip["clip_id"], clip["arrays"] or []) for n, s in imported.items()}
        return arrays | {name: stored[key] for name, stored in stores.items()}

    rows = records(clips)
    for clip in tqdm(rows, "Writing", unit=" clips", mininterval=1, delay=2):
        if clip["dropped"]:
            continue
        try:
            features = features_of(clip)
        except BadClipError as error:
            clip.update(dropped=error.reason, detail=str(error))
            continue
        if _RATE in features:
            clip["frame_rate"] = round(float(np.median(features[_RATE])), 1)
        lengths = {name: len(features[name]) for name in streams}
        if len(set(lengths.values())) > 1:
            clip["detail"] = f"trimmed to the shortest of {lengths}"
        clip["features_sha256"] = _content([features[name] for name in streams])
        for name, output in writers.items():
            output.add((clip["dataset"], clip["clip_id"]), features[name][: min(lengths.values())])

    status = FEATURE_STATUS.of(rows)
    if kept(status).empty:
        example = rows[0]
        raise UserError(
            f"None of the {len(status)} clips can be used; {example['clip_id']}, for one, is "
            f"{example['dropped']} ({example['detail'] or 'no such file'}). Check the files "
            "and, in a study, each dataset's `clips` and `missing_clips`."
        )
    for output in writers.values():
        output.finish()
    if writer is ShardWriter:
        manifest.write(out)
    return status
