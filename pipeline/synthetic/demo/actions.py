"""The demo's zero-shot task. A class is a subject and an action, and a third are never seen."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.storage.spreadsheets import write_csv
from pipeline.synthetic.demo.animate import animate
from pipeline.synthetic.demo.narrate import VERBS
from pipeline.synthetic.demo.scenes import ACTIONS, SUBJECTS, Scene, draw_scene
from pipeline.video.snippet import Image

CLIPS_FOR_EACH_DUET = 16
UNSEEN = [(SUBJECTS[n % len(SUBJECTS)], action) for n, action in enumerate(ACTIONS)]


def draw_duet(seed: int, number: int) -> tuple[list[Scene], Iterator[Image]]:
    """Two unseen classes in one picture."""
    random = np.random.default_rng([seed, number, 2])
    chosen = (UNSEEN[n] for n in random.choice(len(UNSEEN), 2, replace=False))
    first, second = (replace(draw_scene(random), subject=s, action=a) for s, a in chosen)
    return [first, second], animate(second, False, random, over=animate(first, False, random))


def write_labels(scenes: dict[str, list[Scene]], out: Path) -> None:
    """From the scenes in each file."""
    rows = [
        (file, f"{scene.subject}_{VERBS[scene.action][0]}", (scene.subject, scene.action) in UNSEEN)
        for file in scenes
        for scene in scenes[file]
    ]
    table = pd.DataFrame(rows, columns=["file", "class", "unseen"])
    for name, unseen in {"train": False, "test": True}.items():
        write_csv(table.loc[table["unseen"] == unseen, ["file", "class"]], out / f"{name}.csv")
