"""The tables through which the packages meet. docs/reference/formats.md explains them."""

import pyarrow as pa

from pipeline.storage.tables import Table


def _strings(*names: str) -> dict[str, pa.DataType]:
    return dict.fromkeys(names, pa.string())


def _floats(*names: str) -> dict[str, pa.DataType]:
    return dict.fromkeys(names, pa.float64())


def _integers(*names: str) -> dict[str, pa.DataType]:
    return dict.fromkeys(names, pa.int64())


CLIP_KEY = ["dataset", "clip_id"]
_CLIP = _strings(*CLIP_KEY, "video_id", "url") | _floats("start_seconds", "end_seconds")
_BOX = {"box": pa.list_(pa.float64())}  # Left, top, right and bottom, as shares of the picture.
_RUN = _strings("regime", "method") | _integers("seed")

# Ready labels arrive with their words and clusters. Captions gain theirs stage by stage.
_LABEL = _strings("caption", "dropped", "verb", "adverb_word", "action", "adverb", "antonym")
# From a user's table: the side of their own split, the row's groups, and its file and row.
_MARKS = {"split": pa.string(), "groups": pa.list_(pa.string()), "origin": pa.string()}

CAPTIONS = Table(
    "captions", _CLIP | _LABEL | _MARKS | {"word_seconds": pa.list_(pa.float64())}, version=3
)
PARSES = Table(
    "parses",
    _strings("caption")
    | dict.fromkeys(["words", "lemmas", "tags", "relations"], pa.list_(pa.string()))
    | {"heads": pa.list_(pa.int32())},
)
PAIRS = Table("pairs", _CLIP | _LABEL | _MARKS, version=2)
ANNOTATIONS = Table("annotations", _CLIP | _LABEL | _MARKS, version=2)
UNCOVERED = Table(
    "uncovered",
    _strings("kind", "word")
    | _integers("captions", "sampled")
    | {"examples": pa.list_(pa.string())},
)
VERDICTS = Table(
    "verdicts",
    _strings(*CLIP_KEY, "action", "adverb")
    | {"is_right": pa.bool_()}
    | _strings("correct_action", "correct_adverb", "correct_antonym", "dropped"),
)
CLIPS = Table(
    "clips",
    _strings(*CLIP_KEY, "origin", "path", "sha256")
    | _floats("start_seconds", "end_seconds")
    | {"arrays": pa.list_(pa.string())}
    | _strings("arrays_sha256", "dropped", "detail")
    | _BOX
    | _floats("stated_rate"),  # The frame rate of a folder of frames.
    version=3,
)
STORED_FEATURES = Table(
    "stored_features", _strings("key") | _integers("first_row", "rows"), version=2
)
FEATURE_INDEX = Table(
    "feature_index", _strings(*CLIP_KEY, "shard") | _integers("first_row", "rows")
)
FEATURE_STATUS = Table(
    "feature_status",
    _strings(*CLIP_KEY, "dropped", "detail")
    | _floats("frame_rate")
    | _strings("sha256", "features_sha256"),
    version=3,
)
ACTION_VECTORS = Table("action_vectors", _strings("action") | {"vector": pa.list_(pa.float32())})
SPLIT = Table(
    "split",
    _strings("regime", "role", *CLIP_KEY, "video_id", "action", "adverb", "dropped", "group")
    | _integers("fold"),
    version=3,
)
ANTONYMS = Table("antonyms", _strings("adverb", "antonym"))
RUNS = Table(
    "runs", _RUN | _strings("title", "setting", "value", "folder", "note", "sha256"), version=2
)
HISTORY = Table(
    "history",
    _integers("epoch") | _floats("labelled_loss", "action_only_loss", "accepted", "validation"),
)
PSEUDO_LABELS = Table(
    "pseudo_labels", _strings("adverb") | _integers("proposed", "accepted") | _floats("threshold")
)
PREDICTIONS = Table(
    "predictions",
    _strings("role", *CLIP_KEY, "action", "adverb", "antonym", "predicted")
    | {"adverb_score": pa.float32(), "antonym_score": pa.float32()}
    | dict.fromkeys(["scores", "shuffled"], pa.list_(pa.float32()))
    | _floats("confidence"),  # Only another model's table gives one.
    version=3,
)
_INTERVAL = _floats("score", "low", "high")
SCORES = Table(
    "scores",
    _strings("regime", "method", "role", "metric", "part")
    | _integers("rows")
    | _INTERVAL
    | _floats("seed_spread", "shuffled")
    | _integers("groups"),
    version=2,
)
DIFFERENCES = Table(
    "differences",
    _strings("regime", "method", "other") | _INTERVAL | _integers("groups"),
    version=2,
)
SEARCH_INDEX = Table(
    "search_index",
    _strings("video", "clip_id", "stamp", "dropped")
    | _floats("start_seconds", "end_seconds")
    | {"actions": pa.list_(pa.int32())}
    | dict.fromkeys(["chances", "log_odds"], pa.list_(pa.float32()))
    | {"familiar": pa.bool_()},
    version=2,
)
ACTION_ROWS = Table(
    "action_rows",
    _CLIP | _BOX | _strings("action", "dropped") | _MARKS | _strings("group"),
    version=2,
)
CLASSES = Table(
    "classes",
    _strings("action", "text", "role", "nearest_test_class")
    | _floats("distance")
    | {"vector": pa.list_(pa.float32())},
)
ACTION_SCORES = Table(
    "action_scores",
    _strings("method", "part", "decision", "metric")
    | _integers("clips")
    | _INTERVAL
    | _integers("groups"),
    version=2,
)
HALVES = Table("halves", _strings("method") | _floats("mean", "deviation", "low", "high", "wins"))
MISSED_CLASSES = Table(
    "missed_classes", _strings("method", "action", "taken_for") | _integers("clips")
)
