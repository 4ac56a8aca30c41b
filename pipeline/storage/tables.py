"""Parquet tables with a declared schema, and the accounting of their dropped rows."""

import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from pipeline.errors import UserError
from pipeline.storage.files import write_bytes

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
