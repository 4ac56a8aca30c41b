"""The tables through which the packages meet. docs/formats.md explains their columns."""

from typing import Any

import polars as pl

from pipeline.storage.tables import Table


def _text(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, pl.String)


def _real(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, pl.Float64)


def _whole(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, pl.Int64)


CLIP_KEY = ["dataset", "clip_id"]
_CLIP = _text(*CLIP_KEY, "video_id", "url") | _real("start_seconds", "end_seconds")
_BOX = {"box": pl.List(pl.Float64)}  # Left, top, right and bottom, as shares of the picture.
_RUN = _text("regime", "method") | _whole("seed")

# Ready labels arrive with their words and clusters. Captions gain theirs stage by stage.
_LABEL = _text("caption", "dropped", "verb", "adverb_word", "action", "adverb", "antonym")
# From a user's table: the side of their own split, the row's groups, and its file and row.
_MARKS = {"split": pl.String, "groups": pl.List(pl.String), "origin": pl.String}

CAPTIONS = Table(
    "captions", _CLIP | _LABEL | _MARKS | {"word_seconds": pl.List(pl.Float64)}, version=3
)
PARSES = Table(
    "parses",
    _text("caption")
    | dict.fromkeys(["words", "lemmas", "tags", "relations"], pl.List(pl.String))
    | {"heads": pl.List(pl.Int32)},
)
PAIRS = Table("pairs", _CLIP | _LABEL | _MARKS, version=2)
ANNOTATIONS = Table("annotations", _CLIP | _LABEL | _MARKS, version=2)
UNCOVERED = Table(
    "uncovered",
    _text("kind", "word") | _whole("captions", "sampled") | {"examples": pl.List(pl.String)},
)
VERDICTS = Table(
    "verdicts",
    _text(*CLIP_KEY, "action", "adverb")
    | {"is_right": pl.Boolean}
    | _text("correct_action", "correct_adverb", "correct_antonym", "dropped"),
)
CLIPS = Table(
    "clips",
    _text(*CLIP_KEY, "origin", "path", "sha256")
    | _real("start_seconds", "end_seconds")
    | {"arrays": pl.List(pl.String)}
    | _text("arrays_sha256", "dropped", "detail")
    | _BOX
    | _real("stated_rate"),  # Of a folder of frames.
    version=3,
)
STORED_FEATURES = Table("stored_features", _text("key") | _whole("first_row", "rows"), version=2)
FEATURE_INDEX = Table("feature_index", _text(*CLIP_KEY, "shard") | _whole("first_row", "rows"))
FEATURE_STATUS = Table(
    "feature_status",
    _text(*CLIP_KEY, "dropped", "detail")
    | _real("frame_rate")
    | _text("sha256", "features_sha256"),
    version=3,
)
ACTION_VECTORS = Table("action_vectors", _text("action") | {"vector": pl.List(pl.Float32)})
SPLIT = Table(
    "split",
    _text("regime", "role", *CLIP_KEY, "video_id", "action", "adverb", "dropped", "group"),
    version=2,
)
ANTONYMS = Table("antonyms", _text("adverb", "antonym"))
RUNS = Table(
    "runs", _RUN | _text("title", "setting", "value", "folder", "note", "sha256"), version=2
)
HISTORY = Table(
    "history",
    _whole("epoch") | _real("labelled_loss", "action_only_loss", "accepted", "validation"),
)
PSEUDO_LABELS = Table(
    "pseudo_labels", _text("adverb") | _whole("proposed", "accepted") | _real("threshold")
)
PREDICTIONS = Table(
    "predictions",
    _text("role", *CLIP_KEY, "action", "adverb", "antonym", "predicted")
    | {"adverb_score": pl.Float32, "antonym_score": pl.Float32}
    | dict.fromkeys(["scores", "shuffled"], pl.List(pl.Float32)),
    version=2,
)
_INTERVAL = _real("score", "low", "high")
SCORES = Table(
    "scores",
    _text("regime", "method", "role", "metric", "part")
    | _whole("rows")
    | _INTERVAL
    | _real("seed_spread", "shuffled")
    | _whole("groups"),
    version=2,
)
DIFFERENCES = Table(
    "differences", _text("regime", "method", "other") | _INTERVAL | _whole("groups"), version=2
)
SEARCH_INDEX = Table(
    "search_index",
    _text("video", "clip_id", "stamp", "dropped")
    | _real("start_seconds", "end_seconds")
    | {"actions": pl.List(pl.Int32)}
    | dict.fromkeys(["chances", "log_odds"], pl.List(pl.Float32))
    | {"familiar": pl.Boolean},
    version=2,
)
ACTION_ROWS = Table(
    "action_rows", _CLIP | _BOX | _text("action", "dropped") | _MARKS | _text("group"), version=2
)
CLASSES = Table(
    "classes",
    _text("action", "text", "role", "nearest_test_class")
    | _real("distance")
    | {"vector": pl.List(pl.Float32)},
)
ACTION_SCORES = Table(
    "action_scores",
    _text("method", "part", "decision", "metric") | _whole("clips") | _INTERVAL | _whole("groups"),
    version=2,
)
HALVES = Table("halves", _text("method") | _real("mean", "deviation", "low", "high", "wins"))
MISSED_CLASSES = Table("missed_classes", _text("method", "action", "taken_for") | _whole("clips"))
