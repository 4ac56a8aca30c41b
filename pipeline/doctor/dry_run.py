"""Tries the quick stages on the labels alone, so that their errors show before the slow work."""

from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline import paths
from pipeline.config.params import Params
from pipeline.features.text import embed_names
from pipeline.mining.filters import filter_pairs
from pipeline.mining.lexicon import Lexicon
from pipeline.mining.pairs import ready_pairs
from pipeline.splits.build import build_split
from pipeline.splits.summary import describe_split
from pipeline.storage import assets
from pipeline.storage.files import file_sha256, locate
from pipeline.storage.schemas import FEATURE_STATUS, PAIRS
from pipeline.storage.tables import kept, labelled

FoundClips = list[dict[str, Any]]  # As `local_clips` gives them.


def ready_annotations(
    captions: list[pd.DataFrame], lexicon: Lexicon, params: Params
) -> pd.DataFrame | None:
    """The annotations that `filter` will make from the labels that need no mining, if any."""
    pairs = pd.concat([PAIRS.of([]), *map(ready_pairs, captions)], ignore_index=True)
    if pairs["adverb_word"].isna().all():
        return None
    annotations, _ = filter_pairs(pairs, lexicon, params.filter, paths.REVIEWS_DIR)
    return annotations


def contents(clips: FoundClips) -> pd.DataFrame:
    """A FEATURE_STATUS table, as if every clip that is found could be read.

    Only files of equal size can be copies, so no others are hashed.
    """
    sizes = {clip["path"]: locate(clip["path"]).stat().st_size for clip in clips if "path" in clip}
    files_of_size = Counter(sizes.values())

    @cache
    def content(path: str) -> str:
        if locate(path).is_dir():
            return path  # Hashing every frame would take too long here.
        return (
            file_sha256(locate(path)) if files_of_size[sizes[path]] > 1 else f"{sizes[path]} bytes"
        )

    return FEATURE_STATUS.of(
        clip | {"sha256": content(clip["path"])} if "path" in clip else clip for clip in clips
    )


def try_split(name: str, params: Params, annotations: pd.DataFrame, clips: FoundClips) -> str:
    """Builds the task's split, and describes the size of each side."""
    task = params.tasks[name]
    rows, _ = build_split(name, task, annotations, contents(clips), Path())
    return describe_split(task, rows)


def try_word_vectors(params: Params, annotations: pd.DataFrame) -> None:
    """Checks that a file of word vectors has every word. A sentence encoder always does."""
    encoder = params.text.encoder
    if not (assets.GLOVE.path.exists() if encoder == "glove" else locate(encoder).is_file()):
        return
    words = set(kept(annotations)["action"])
    methods = {m for task in params.tasks.values() for m in task.methods or params.train.methods}
    if methods & {"regada", "action_changes_reg"}:
        words |= {*labelled(annotations)["adverb"], *labelled(annotations)["antonym"]}
    embed_names(sorted(words), encoder)
