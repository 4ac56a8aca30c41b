"""Which classes are trained on, held out and tested, and the rows that each side keeps."""

import numpy as np
import pandas as pd

from pipeline.config.params import ZeroShot
from pipeline.datasets.actions.readers import read_actions
from pipeline.datasets.choice import Say
from pipeline.errors import UserError
from pipeline.features.text import embed_names
from pipeline.splits.groups import with_groups
from pipeline.storage.schemas import ACTION_ROWS, CLASSES, CLIP_KEY
from pipeline.storage.tables import account, counted, drop, kept

Texts = dict[str, str]  # By which each class is embedded.
LEAST_CLASSES = 2  # To train on, to hold out and to test.


def _dealt(names: list[str], share: float, seed: int) -> list[str]:
    order = np.random.default_rng(seed).permutation(sorted(names)).tolist()
    return sorted(order[: max(round(share * len(names)), LEAST_CLASSES)])


def _keeping_to_split(rows: pd.DataFrame) -> pd.DataFrame:
    """If a table marks some rows for testing, no others are tested and those never train."""
    is_marked = rows["split"] == "test"
    if is_marked.all() or not is_marked.any():
        return rows
    is_misplaced = is_marked != (rows["dataset"] == "test")
    return drop(rows, is_misplaced, "on_other_side_of_split")


def _unseen_among(rows: pd.DataFrame, names: list[str], settings: ZeroShot) -> list[str]:
    """The classes that a user's split holds out, if it does. Otherwise a random share."""
    usable = kept(rows)
    is_test = usable["split"] == "test"
    tested = set(usable.loc[is_test, "action"])
    trained = set(usable.loc[~is_test, "action"])
    if trained and len(tested - trained) >= LEAST_CLASSES:
        return sorted(tested - trained)
    return _dealt(names, settings.unseen, settings.seed)


def read_sides(settings: ZeroShot, say: Say = print) -> tuple[pd.DataFrame, Texts, Texts]:
    """All rows, with `dataset` as train or test, and the texts of each side's classes."""
    rows, seen = read_actions(settings.train, say)
    if settings.test != settings.train:
        test_rows, unseen = read_actions(settings.test, say)
        sides = [rows.assign(dataset="train"), test_rows.assign(dataset="test")]
        rows = pd.concat(map(_keeping_to_split, sides), ignore_index=True)
    else:
        unseen = {name: seen.pop(name) for name in _unseen_among(rows, list(seen), settings)}
        side = np.where(rows["action"].isin(list(unseen)), "test", "train")
        rows = _keeping_to_split(rows.assign(dataset=side))
    if len(unseen) < LEAST_CLASSES:
        raise UserError(f"The test side has {len(unseen)} of the {LEAST_CLASSES} classes it needs.")
    if len(seen) < 2 * LEAST_CLASSES:
        raise UserError(
            f"{len(seen)} classes are left to train on and hold out, and {2 * LEAST_CLASSES} are "
            "needed. Add some, or lower `unseen`."
        )
    return rows, seen, unseen


def split_classes(settings: ZeroShot) -> tuple[pd.DataFrame, pd.DataFrame]:
    """An ACTION_ROWS and a CLASSES table, before it is known which clips there are."""
    rows, seen, unseen = read_sides(settings)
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
    is_training = rows["dataset"] == "train"
    rows = drop(rows, is_training & rows["action"].isin(too_close), "too_close_to_test_class")
    classes += [
        [name, text, "test", None, None, unit[text].tolist()] for name, text in unseen.items()
    ]
    return ACTION_ROWS.completed(rows), CLASSES.of(classes)


def drop_tested_groups(
    rows: pd.DataFrame, contents: pd.DataFrame, settings: ZeroShot
) -> tuple[pd.DataFrame, list[str]]:
    """The rows without those that would train on a test row's group, and the classes to hold out.

    `contents` has each clip's hashes, and why any is `dropped`.
    """
    rows = with_groups(rows, contents)
    is_training = rows["dataset"] == "train"
    test_groups = kept(rows[~is_training])["group"]
    rows = drop(rows, is_training & rows["group"].isin(test_groups), "video_in_test")

    missing = contents.dropna(subset="dropped")[CLIP_KEY]
    found = kept(rows[is_training]).merge(missing, how="left_anti", on=CLIP_KEY)
    usable = sorted(set(found["action"]))
    held_out = _dealt(usable, settings.held_out, settings.seed)
    if len(usable) - len(held_out) < LEAST_CLASSES:
        raise UserError(
            f"{len(usable)} classes are left to train on and hold out, and {2 * LEAST_CLASSES} are "
            f"needed (training rows: {counted(account(rows[is_training]))}). Add some, or "
            "lower `unseen`."
        )
    return rows, held_out


def keep_sides_apart(
    rows: pd.DataFrame, classes: pd.DataFrame, contents: pd.DataFrame, settings: ZeroShot
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The ACTION_ROWS and CLASSES tables, once it is known which clips there are."""
    rows, held_out = drop_tested_groups(rows, contents, settings)
    is_held_out = classes["action"].isin(held_out) & (classes["role"] == "train")
    return rows, classes.assign(role=classes["role"].mask(is_held_out, "held_out"))
