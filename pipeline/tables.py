"""The Parquet tables through which the packages meet. docs/formats.md explains the columns."""

import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from pipeline.errors import UserError
from pipeline.files import write_bytes

FORMAT_VERSION = 1
SLOWEST_TRUSTED_RATE = 10
ROWS_PER_CHUNK = 20_000


def frame_of(rows: Iterable[Any], schema: dict[str, Any]) -> pl.DataFrame:
    """A chunk at a time, since rows take far more room as Python objects."""
    waiting, chunks = iter(rows), [pl.DataFrame(schema=schema)]
    while chunk := list(islice(waiting, ROWS_PER_CHUNK)):
        chunks.append(pl.DataFrame(chunk, schema, orient="row"))
    return pl.concat(chunks)


@dataclass(frozen=True)
class Table:
    name: str
    columns: dict[str, Any]
    version: int = FORMAT_VERSION  # Later versions add columns, which are null in earlier files.

    def of(self, rows: Any) -> pl.DataFrame:
        """A table from dicts, or from tuples in column order. Absent keys become nulls."""
        return frame_of(rows, self.columns)

    def completed(self, frame: pl.DataFrame) -> pl.DataFrame:
        """With these columns, types and order. Absent columns become nulls."""
        absent = dict.fromkeys(self.columns.keys() - frame.columns, pl.lit(None))
        return self._typed(frame.with_columns(**absent))

    def _typed(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.select(pl.col(name).cast(kind) for name, kind in self.columns.items())

    def write(self, frame: pl.DataFrame, path: Path) -> None:
        content, stamp = io.BytesIO(), {"adverbs_format": f"{self.name}/{self.version}"}
        self._typed(frame).rechunk().write_parquet(content, metadata=stamp)
        write_bytes(path, content.getbuffer())

    def is_current(self, path: Path) -> bool:
        with path.open("rb") as file:
            return (
                pl.read_parquet_metadata(file).get("adverbs_format")
                == f"{self.name}/{self.version}"
            )

    def read(self, path: Path) -> pl.DataFrame:
        with path.open("rb") as file:  # Polars would take a path with brackets as a pattern.
            found = pl.read_parquet_metadata(file).get("adverbs_format")
            if found not in [f"{self.name}/{version + 1}" for version in range(self.version)]:
                raise UserError(
                    f"{path} has format {found}, not {self.name}/{self.version}. "
                    "If a later release wrote it, upgrade."
                )
            file.seek(0)
            return self.completed(pl.read_parquet(file))

    def read_or_empty(self, path: Path) -> pl.DataFrame:
        """For the store, where a damaged file is passed over and its work done again."""
        try:
            return self.read(path)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, UserError):
            return self.of([])

    def read_named(self, folder: Path, names: Iterable[str]) -> pl.DataFrame:
        """By name and never by pattern, since the tables of earlier params stay on disk."""
        return pl.concat(self.read(folder / f"{name}.parquet") for name in names)


def kept(frame: pl.DataFrame) -> pl.DataFrame:
    """Dropped rows stay in their table, with a reason, so that every row is accounted for."""
    return frame.filter(pl.col("dropped").is_null())


def labelled(annotations: pl.DataFrame) -> pl.DataFrame:
    """The kept rows, apart from those that have an action alone."""
    return kept(annotations).drop_nulls("adverb")


def drop(frame: pl.DataFrame, condition: pl.Expr, reason: str) -> pl.DataFrame:
    """Gives `reason` to the rows that meet `condition` and have no reason yet."""
    return frame.with_columns(
        dropped=pl.coalesce("dropped", pl.when(condition).then(pl.lit(reason)))
    )


def account(table: pl.DataFrame) -> dict[str, int]:
    """Rows read, dropped for each reason, and kept. The first is the sum of the others."""
    reasons = table.drop_nulls("dropped").group_by("dropped").len()
    dropped = dict(reasons.sort("len", "dropped", descending=[True, False]).rows())
    return {"read": table.height, **dropped, "kept": kept(table).height}


def counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())


def too_slow(feature_status: pl.DataFrame) -> int:
    """How many clips have so few frames a second that their motion is a guess."""
    return kept(feature_status).filter(pl.col("frame_rate") < SLOWEST_TRUSTED_RATE).height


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
