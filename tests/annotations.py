"""Made-up annotations for tests of splits and training."""

import os

import numpy as np
import polars as pl

from pipeline.config.params import Dataset
from pipeline.datasets.captions.readers import read_dataset
from pipeline.storage.schemas import ANNOTATIONS, CLIP_KEY, FEATURE_STATUS

ADVERBS = ["quickly", "slowly", "gently", "firmly", "in", "out", "on", "off"]


def draw_annotations(seed, rows=400, actions=6):
    """Long-tailed, with several rows a clip, several clips a video, and videos in both datasets."""
    random = np.random.default_rng(seed)

    def skewed(items):
        return int(items * random.random() ** 1.5)

    drawn = []
    for _ in range(rows):
        clip, adverb = int(random.integers(rows // 2)), skewed(len(ADVERBS))
        drawn.append(
            {
                "dataset": "target" if clip > rows // 3 or clip % 17 == 0 else "source",
                "clip_id": f"c{clip}",
                "video_id": f"v{clip // 3}",
                "action": f"a{skewed(actions)}",
                "adverb": ADVERBS[adverb],
                "antonym": ADVERBS[adverb ^ 1],
            }
        )
    return ANNOTATIONS.of(drawn).unique(maintain_order=True)


def status_of(annotations, missing=()):
    clips = annotations.select(CLIP_KEY).unique(maintain_order=True)
    status = FEATURE_STATUS.of(clips.to_dicts())
    gone = pl.col("clip_id").is_in(list(missing))
    return status.with_columns(dropped=pl.when(gone).then(pl.lit("gone")))


def read_captions(path, layout="auto", name="set", **settings):
    """With no folder of clips to look in."""
    dataset = Dataset(format=layout, captions=str(path), clips=os.devnull, **settings)
    return read_dataset(dataset, name)
