"""Made-up annotations for tests of splits and training."""

import os

import numpy as np

from pipeline.config.params import Dataset
from pipeline.datasets.captions.readers import read_dataset
from pipeline.storage.schemas import ANNOTATIONS, CLIP_KEY, FEATURE_STATUS
from pipeline.storage.tables import drop

ADVERBS = ["quickly", "slowly", "gently", "firmly", "in", "out", "on", "off"]


def draw_annotations(seed, rows=400, actions=6):
    """Long-tailed, with several rows a clip, several clips a video, and videos in both datasets."""
    random = np.random.default_rng(seed)

    def skewed(items):
        return int(items * random.random() ** 1.5)

    drawn = []
    for _ in range(rows):
        clip = int(random.integers(rows // 2))
        adverb = skewed(len(ADVERBS))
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
    return ANNOTATIONS.of(drawn).drop_duplicates(["clip_id", "action", "adverb"], ignore_index=True)


def status_of(annotations, missing=()):
    """A FEATURE_STATUS table in which every clip has features, except the `missing` ones."""
    status = FEATURE_STATUS.completed(annotations[CLIP_KEY].drop_duplicates())
    return drop(status, status["clip_id"].isin(missing), "gone")


def read_captions(path, layout="auto", name="set", **settings):
    """Reads a dataset that has no folder of clips."""
    dataset = Dataset(format=layout, captions=str(path), clips=os.devnull, **settings)
    return read_dataset(dataset, name)
