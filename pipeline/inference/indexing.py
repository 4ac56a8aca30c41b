"""Computes the rows of a search index, from videos or from a study's features."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from torch import Tensor

from pipeline.errors import BadClipError, UserError
from pipeline.inference.saved import SavedModel
from pipeline.learning.data.features import Features
from pipeline.storage.schemas import CLIP_KEY, SEARCH_INDEX
from pipeline.storage.tables import records

ACTIONS_KEPT = 8  # A search finds a clip only under this many of its likeliest actions.


def _score_clips(
    model: SavedModel, clips: Sequence[Tensor], familiar: list[bool]
) -> Iterator[dict[str, Any]]:
    probabilities = model.action_probabilities(clips)
    best = probabilities.topk(min(ACTIONS_KEPT, probabilities.shape[1]))
    columns = best.indices, best.values, model.log_odds(clips, best.indices).flatten(1)
    for row in zip(*(column.tolist() for column in columns), familiar, strict=True):
        yield dict(zip(["actions", "chances", "log_odds", "familiar"], row, strict=True))


def index_videos(
    model: SavedModel, stamps: dict[str, str], frame_rate: float | None
) -> pd.DataFrame:
    """Returns a row for each window of the videos. `stamps` maps each video's path to its stamp.

    Features are kept in the store, so an interrupted run loses little work.
    """
    # Indexing a study's features does not need the video libraries, which are slow to import.
    from pipeline.features.extract import ExtractedClips
    from pipeline.inference.windows import cut_into_windows, views_to_extract
    from pipeline.video.clips import whole_clip

    clips = {video: whole_clip(Path(video), frame_rate) for video in stamps}
    extracted = ExtractedClips(list(clips.values()), views_to_extract(model))

    def rows() -> Iterator[dict[str, Any]]:
        for video, clip in clips.items():
            row = {"video": video, "stamp": stamps[video]}
            try:
                windows = cut_into_windows(model, extracted.features_of(clip))
            except BadClipError as error:
                yield row | {"dropped": error.reason}
                continue
            starts, ends, features, familiar = zip(*windows, strict=True)
            scored = _score_clips(model, features, list(familiar))
            for start, end, scores in zip(starts, ends, scored, strict=True):
                yield row | scores | {"start_seconds": start, "end_seconds": end}

    return SEARCH_INDEX.of(rows())


def index_features(model: SavedModel, folder: Path, clips: pd.DataFrame) -> pd.DataFrame:
    """Returns a row for each clip. `clips` has its key, stamp, video and span."""
    features = Features(folder, list(clips[CLIP_KEY].itertuples(index=False, name=None)))
    streams = tuple(model.description.streams)
    for name in streams:
        if name not in features.manifest.streams:
            raise UserError(f"This study has no {name} features. Search its videos with --in.")
        model.check_stream(name, features.identity(name))
    scored = (
        scores
        for block in features.by_clip(streams)
        for scores in _score_clips(model, block, model.are_familiar(block))
    )
    return SEARCH_INDEX.of(
        clip | scores for clip, scores in zip(records(clips), scored, strict=True)
    )
