"""Works out the rows of a search index, from videos or from a study's features."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from torch import Tensor

from pipeline.errors import UserError
from pipeline.inference.saved import SavedModel
from pipeline.learning.data.features import Features
from pipeline.storage.schemas import CLIP_KEY, SEARCH_INDEX
from pipeline.storage.tables import records

ACTIONS_KEPT = 8  # Of each clip. It is not found under a less likely one.


def _judged(
    model: SavedModel, clips: Sequence[Tensor], familiar: list[bool]
) -> Iterator[dict[str, Any]]:
    chances = model.action_chances(clips)
    best = chances.topk(min(ACTIONS_KEPT, chances.shape[1]))
    columns = best.indices, best.values, model.log_odds(clips, best.indices).flatten(1)
    for row in zip(*(column.tolist() for column in columns), familiar, strict=True):
        yield dict(zip(["actions", "chances", "log_odds", "familiar"], row, strict=True))


def index_videos(
    model: SavedModel, stamps: dict[str, str], frame_rate: float | None
) -> pd.DataFrame:
    """From each video's path and stamp. Features go through the store, so a kill loses little."""
    from pipeline.features.fill import fill_stores
    from pipeline.features.store import FeatureStore
    from pipeline.video.folder import whole_clip
    from pipeline.video.places import clip_key

    clips = [whole_clip(Path(video), frame_rate) for video in stamps]
    views = model.views_with_contrast
    stores = {
        name: FeatureStore(view.identity, view.earlier_identity) for name, view in views.items()
    }
    failures = fill_stores(clips, views, stores)

    def rows() -> Iterator[dict[str, Any]]:
        for clip, (video, stamp) in zip(clips, stamps.items(), strict=True):
            row = {"video": video, "stamp": stamp}
            if failure := failures.get(key := clip_key(clip)):
                yield row | {"dropped": failure.reason}
                continue
            features = {name: store[key] for name, store in stores.items()}
            seconds = model.joined(features)
            windows = model.description.windows(len(seconds))
            judged = _judged(
                model,
                [seconds[start:end] for start, end in windows],
                model.familiar_windows(features),
            )
            for (start, end), scores in zip(windows, judged, strict=True):
                yield row | scores | {"start_seconds": start, "end_seconds": end}

    return SEARCH_INDEX.of(rows())


def index_features(model: SavedModel, folder: Path, clips: pd.DataFrame) -> pd.DataFrame:
    """`clips` has the key of each, and the index's columns that say where it is."""
    features = Features(folder, list(clips[CLIP_KEY].itertuples(index=False, name=None)))
    streams = tuple(model.description.streams)
    for name in streams:
        if name not in features.manifest.streams:
            raise UserError(f"This study has no {name} features. Search its videos with --in.")
        model.check_stream(name, features.identity(name))
    judged = (
        row
        for block in features.by_clip(streams)
        for row in _judged(model, block, model.are_familiar(block))
    )
    places = records(clips)
    return SEARCH_INDEX.of(place | row for place, row in zip(places, judged, strict=True))
