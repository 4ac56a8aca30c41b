"""A task of the size of VATEX Adverbs at 5%, with random features. Its scores mean nothing."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.features.shards import Manifest, ShardWriter
from pipeline.learning.data.task import TaskData
from pipeline.storage.schemas import ACTION_VECTORS, ANTONYMS, SPLIT

ROWS = {"labelled": 589, "action_only": 11_193, "test": 2_835}
CLIPS, ACTIONS, ADVERBS, CHANNELS = 10_661, 135, 34, 1024
VIEWS = {view: [f"rgb.{view}0"] for view in ("weak", "strong", "fast")}


def _long_tailed(random: np.random.Generator, words: list[str], rows: int) -> list[str]:
    odds = 1 / np.arange(1, len(words) + 1)
    return random.choice(words, rows, p=odds / odds.sum()).tolist()


def write_task(folder: Path, scale: float = 1, uneven: bool = False, views: bool = False) -> None:
    """Clips last 10 s, or if `uneven` from 1 to 230 s and 37 on average, as in ActivityNet's."""
    random, clips = np.random.default_rng(0), round(scale * CLIPS)
    lengths = np.full(clips, 10)
    if uneven:
        lengths = random.exponential(37, clips).round().clip(1, 230).astype(int)
    pool = random.random((4096, CHANNELS), np.float32)  # Drawing every number would take minutes.
    for name in ["rgb", "flow", *(draws[0] for draws in VIEWS.values() if views)]:
        writer = ShardWriter(folder, name, {})
        for clip, seconds in enumerate((lengths + 1) // 2 if "fast" in name else lengths):
            writer.add(("random", f"{clip:06d}"), pool[random.integers(len(pool), size=seconds)])
        writer.finish()
    Manifest(["rgb", "flow"], *(("rgb", VIEWS, None) if views else (None, {}, "none"))).write(
        folder
    )

    actions, adverbs = [f"act{n}" for n in range(ACTIONS)], [f"adv{n}" for n in range(ADVERBS)]
    roles = [role for role, rows in ROWS.items() for _ in range(round(scale * rows))]
    split = pd.DataFrame(
        {
            "regime": "5%",
            "dataset": "random",
            "role": roles,
            "clip_id": [f"{row * clips // len(roles):06d}" for row in range(len(roles))],
            "action": (_long_tailed(random, actions, len(roles)) + actions)[ACTIONS:],
            "adverb": _long_tailed(random, adverbs, len(roles)),
        }
    )
    split["adverb"] = split["adverb"].mask(split["role"] == "action_only")
    texts = [*actions, *adverbs, *map(" ".join, product(actions, adverbs))]
    vectors = (
        (text, random.normal(0, 0.35, 300).tolist()) for text in texts
    )  # As long as GloVe's.
    SPLIT.write(SPLIT.completed(split), folder / "split")
    ANTONYMS.write(
        ANTONYMS.of((m, adverbs[n ^ 1]) for n, m in enumerate(adverbs)), folder / "pairs"
    )
    ACTION_VECTORS.write(ACTION_VECTORS.of(vectors), folder / "vectors")


def read_task(folder: Path) -> TaskData:
    tables = {"split": SPLIT, "pairs": ANTONYMS, "vectors": ACTION_VECTORS}
    split, antonyms, vectors = (table.read(folder / name) for name, table in tables.items())
    return TaskData(split, antonyms, vectors, folder)
