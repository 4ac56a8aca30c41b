"""A task of the size of VATEX Adverbs at 5%, with random features. Its scores mean nothing."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.features.shards import Manifest, ShardWriter
from pipeline.learning.data.task import TaskData
from pipeline.storage.schemas import ACTION_VECTORS, ANTONYMS, SPLIT

ROWS = {"labelled": 589, "action_only": 11_193, "test": 2_835}
CLIPS = 10_661
ACTIONS = 135
ADVERBS = 34
CHANNELS = 1024
REGIME = "5%"
STREAMS = ("rgb", "flow")
VIEWS = {view: [f"rgb.{view}0"] for view in ("weak", "strong", "fast")}


def write_task(folder: Path, scale: float = 1, uneven: bool = False, views: bool = False) -> None:
    """Clips last 10 s. If `uneven`, they last 1 to 230 s and 37 s on average, as in ActivityNet."""
    random = np.random.default_rng(0)
    lengths = np.full(round(scale * CLIPS), 10)
    if uneven:
        lengths = random.exponential(37, len(lengths)).round().clip(1, 230).astype(int)
    _write_features(folder, random, lengths, views)

    actions = [f"act{n}" for n in range(ACTIONS)]
    adverbs = [f"adv{n}" for n in range(ADVERBS)]
    roles = [role for role, rows in ROWS.items() for _ in range(round(scale * rows))]
    split = pd.DataFrame(
        {
            "regime": REGIME,
            "dataset": "random",
            "role": roles,
            "clip_id": [f"{row * len(lengths) // len(roles):06d}" for row in range(len(roles))],
            # The last rows list every action, so that no rare one is missing.
            "action": _long_tailed(random, actions, len(roles))[ACTIONS:] + actions,
            "adverb": _long_tailed(random, adverbs, len(roles)),
        }
    )
    split["adverb"] = split["adverb"].mask(split["role"] == "action_only")
    SPLIT.write(SPLIT.completed(split), folder / "split")

    pairs = [(adverb, adverbs[n ^ 1]) for n, adverb in enumerate(adverbs)]  # 0 with 1, 2 with 3.
    ANTONYMS.write(ANTONYMS.of(pairs), folder / "pairs")

    # With this deviation, the vectors are about as long as GloVe's.
    texts = [*actions, *adverbs, *map(" ".join, product(actions, adverbs))]
    vectors = [(text, random.normal(0, 0.35, 300).tolist()) for text in texts]
    ACTION_VECTORS.write(ACTION_VECTORS.of(vectors), folder / "vectors")


def read_task(folder: Path) -> TaskData:
    return TaskData(
        SPLIT.read(folder / "split"),
        ANTONYMS.read(folder / "pairs"),
        ACTION_VECTORS.read(folder / "vectors"),
        folder,
    )


def _write_features(
    folder: Path, random: np.random.Generator, lengths: np.ndarray, views: bool
) -> None:
    names = list(STREAMS)
    manifest = Manifest(list(STREAMS), None, {}, "none")
    if views:
        names += [draws[0] for draws in VIEWS.values()]
        manifest = Manifest(list(STREAMS), "rgb", VIEWS, None)
    pool = random.random((4096, CHANNELS), np.float32)  # Drawing every number would take minutes.
    for name in names:
        writer = ShardWriter(folder, name, {})
        for clip, seconds in enumerate((lengths + 1) // 2 if "fast" in name else lengths):
            writer.add(("random", f"{clip:06d}"), pool[random.integers(len(pool), size=seconds)])
        writer.finish()
    manifest.write(folder)


def _long_tailed(random: np.random.Generator, words: list[str], rows: int) -> list[str]:
    """Draws words so that the nth one is n times rarer than the first."""
    weights = 1 / np.arange(1, len(words) + 1)
    return random.choice(words, rows, p=weights / weights.sum()).tolist()
