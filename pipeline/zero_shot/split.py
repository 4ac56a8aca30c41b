"""Which classes are trained on, held out and tested, and the rows that each side keeps."""

import numpy as np
import polars as pl

from pipeline.errors import UserError
from pipeline.features.text import embed_names
from pipeline.params import ZeroShot
from pipeline.tables import ACTION_ROWS, CLASSES, drop, kept
from pipeline.zero_shot.readers import read_actions

LEAST_CLASSES = 2  # To train on, to hold out and to test.


def _dealt(names: list[str], share: float, seed: int) -> list[str]:
    order = np.random.default_rng(seed).permutation(sorted(names)).tolist()
    return sorted(order[: max(round(share * len(names)), LEAST_CLASSES)])


def _sides(settings: ZeroShot) -> tuple[pl.DataFrame, dict[str, str], dict[str, str]]:
    """All rows, with `dataset` as train or test, and the texts of each side's classes."""
    rows, seen = read_actions(settings.train)
    if settings.test != settings.train:
        test_rows, unseen = read_actions(settings.test)
        sides = {"train": rows, "test": test_rows}
        return pl.concat(r.with_columns(dataset=pl.lit(s)) for s, r in sides.items()), seen, unseen
    unseen = {name: seen.pop(name) for name in _dealt(list(seen), settings.unseen, settings.seed)}
    side = (
        pl.when(pl.col("action").is_in(list(unseen)))
        .then(pl.lit("test"))
        .otherwise(pl.lit("train"))
    )
    return rows.with_columns(dataset=side), seen, unseen


def split_classes(settings: ZeroShot) -> tuple[pl.DataFrame, pl.DataFrame]:
    """An ACTION_ROWS and a CLASSES table."""
    rows, seen, unseen = _sides(settings)
    if len(unseen) < LEAST_CLASSES:
        raise UserError(f"The test side has {len(unseen)} of the {LEAST_CLASSES} classes it needs.")
    vectors = embed_names(sorted({*seen.values(), *unseen.values()}), settings.encoder)
    unit = {text: vector / np.linalg.norm(vector) for text, vector in vectors.items()}
    tested = np.stack([unit[text] for text in unseen.values()])

    classes = []
    for name, text in seen.items():
        distances = (1 - tested @ unit[text]).clip(min=0).round(6)
        nearest = name if name in unseen else list(unseen)[distances.argmin()]
        distance = 0 if name in unseen else float(distances.min())
        role = "too_close" if distance < settings.min_distance or distance == 0 else "train"
        classes.append([name, text, role, nearest, distance, unit[text].tolist()])
    too_close = [name for name, _, role, *_ in classes if role == "too_close"]
    is_training = pl.col("dataset") == "train"
    rows = drop(rows, is_training & pl.col("action").is_in(too_close), "too_close_to_test_class")
    test_videos = kept(rows).filter(dataset="test")["video_id"].implode()
    rows = drop(rows, is_training & pl.col("video_id").is_in(test_videos), "video_in_test")

    usable = sorted(set(kept(rows).filter(is_training)["action"]))
    held_out = _dealt(usable, settings.held_out, settings.seed)
    if len(usable) - len(held_out) < LEAST_CLASSES:
        raise UserError(
            f"{len(usable)} classes are left to train on and hold out, and {2 * LEAST_CLASSES} are "
            f"needed; {len(too_close)} were too close to a test class. Add some, or lower `unseen`."
        )
    for row in (row for row in classes if row[0] in held_out):
        row[2] = "held_out"
    classes += [
        [name, text, "test", None, None, unit[text].tolist()] for name, text in unseen.items()
    ]
    return ACTION_ROWS.completed(rows), CLASSES.of(classes)
