"""Extracts what the store lacks, here or on the cluster, and saves it as it comes."""

import time
from contextlib import closing
from functools import partial
from typing import Any

from tqdm import tqdm

from pipeline.compute import cluster
from pipeline.errors import BadClipError
from pipeline.features.extract import ClipJob as Job
from pipeline.features.extract import extract_clips
from pipeline.features.store import FeatureStore
from pipeline.features.views import View
from pipeline.video.clips import clip_key, source_of
from pipeline.video.misread import misread_among

SAVE_EVERY_SECONDS = 20  # What a kill can lose, beside the clips in hand.
CLIPS_PER_CORE = 4  # In one task of a cluster's worker.


def fill_stores(
    rows: list[dict[str, Any]], views: dict[str, View], stores: dict[str, FeatureStore]
) -> dict[str, BadClipError]:
    """From rows of CLIPS. Returns the failures by key."""
    clips = {clip_key(clip): clip for clip in rows}
    early = {key for stored in stores.values() for key in stored.from_first_release & clips.keys()}
    misread = misread_among(
        {clips[key]["sha256"]: source_of(clips[key])[0] for key in sorted(early)}
    )
    jobs = []
    for key, clip in clips.items():
        lacking = [
            name
            for name in views
            if key not in stores[name]
            or (clip["sha256"] in misread and key in stores[name].from_first_release)
        ]
        if lacking:
            jobs.append(Job(key, *source_of(clip), lacking))

    def save() -> float:
        for stream_store in stores.values():
            stream_store.save()
        return time.monotonic()

    failures = {}
    saved_at = time.monotonic()
    try:
        with closing(
            cluster.spread(partial(extract_clips, views), jobs, CLIPS_PER_CORE)
        ) as results:
            for key, outcome in tqdm(
                results, "Extracting", len(jobs), unit=" clips", mininterval=1, disable=not jobs
            ):
                if isinstance(outcome, BadClipError):
                    failures[key] = outcome
                    continue
                for name, features in outcome.items():
                    stores[name].add(key, features)
                if time.monotonic() - saved_at > SAVE_EVERY_SECONDS:
                    saved_at = save()
    finally:
        save()
    return failures
