"""Parquet tables with a declared schema, and the accounting of their dropped rows.

In memory a table is a pandas frame with a plain range as its index. Text has the `str` type and
floats are NumPy's, so a missing value of either is NaN. Integers and booleans have the nullable
types `Int64` and `boolean`, and lists stay in Arrow.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.errors import UserError
from pipeline.storage.files import atomic

FORMAT_KEY = b"adverbs_format"
ROWS_PER_CHUNK = 20_000

Columns = Mapping[str, pa.DataType]


def _pandas_type(arrow_type: pa.DataType) -> Any:
    """None leaves the choice to pyarrow."""
    if pa.types.is_list(arrow_type):
        return pd.ArrowDtype(arrow_type)
    return {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}.get(arrow_type)


def _to_frame(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(types_mapper=_pandas_type, ignore_metadata=True)


def _conformed(table: pa.Table, columns: Columns) -> pa.Table:
    """Exactly these columns, in this order and with these types. An absent one is all null."""
    arrays = {}
    for name, arrow_type in columns.items():
        if name in table.column_names and table[name].null_count < len(table):
            arrays[name] = table[name].cast(arrow_type)
        else:
            arrays[name] = pa.nulls(len(table), arrow_type)
    return pa.table(arrays)


def _to_arrow(frame: pd.DataFrame, names: Iterable[str]) -> pa.Table:
    return pa.table({name: pa.array(frame[name], from_pandas=True) for name in names})


def frame_of(rows: Iterable[Any], columns: Columns) -> pd.DataFrame:
    """A frame from dicts, or from sequences in column order. An absent key is a missing value."""
    remaining = iter(rows)
    chunks = [pa.schema(columns).empty_table()]
    # Rows take far more memory as Python objects, so only one chunk of them is held.
    while chunk := list(islice(remaining, ROWS_PER_CHUNK)):
        cells: Iterable[Any] = zip(*chunk, strict=True)
        if isinstance(chunk[0], Mapping):
            cells = ([row.get(name) for row in chunk] for name in columns)
        arrays = [
            pa.array(values, arrow_type, from_pandas=True)
            for values, arrow_type in zip(cells, columns.values(), strict=True)
        ]
        chunks.append(pa.table(arrays, names=list(columns)))
    return _to_frame(pa.concat_tables(chunks).combine_chunks())


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """The rows as dicts of plain Python values, with None for every missing value.

    `to_dict` and `itertuples` give NaN for missing text, and NaN is true in a condition.
    """
    return _to_arrow(frame, frame.columns).to_pylist()


@dataclass(frozen=True)
class Table:
    """A stored format. A later version may add columns, which are missing in earlier files."""

    name: str
    columns: Columns
    version: int = 1

    def of(self, rows: Iterable[Any]) -> pd.DataFrame:
        """A frame from dicts, or from sequences in column order."""
        return frame_of(rows, self.columns)

    def completed(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The frame with this table's columns and types, and a fresh index."""
        return _to_frame(self._arrow_table(frame))

    def _arrow_table(self, frame: pd.DataFrame) -> pa.Table:
        present = [name for name in self.columns if name in frame]
        return _conformed(_to_arrow(frame, present), self.columns)

    def write(self, frame: pd.DataFrame, path: Path) -> None:
        table = self._arrow_table(frame[list(self.columns)]).combine_chunks()
        table = table.replace_schema_metadata({FORMAT_KEY: f"{self.name}/{self.version}"})
        with atomic(path) as partial, partial.open("wb") as file:
            pq.write_table(table, file, compression="zstd")

    def _version_in(self, parquet: pq.ParquetFile, path: Path) -> int:
        found = (parquet.metadata.metadata or {}).get(FORMAT_KEY, b"unknown").decode()
        for version in range(1, self.version + 1):
            if found == f"{self.name}/{version}":
                return version
        raise UserError(
            f"{path} has the format {found}, and this release reads {self.name}/{self.version}. "
            "If a later release wrote the file, upgrade."
        )

    def stored_version(self, path: Path) -> int:
        with path.open("rb") as file:
            return self._version_in(pq.ParquetFile(file), path)

    def read(self, path: Path) -> pd.DataFrame:
        with path.open("rb") as file:
            parquet = pq.ParquetFile(file)
            self._version_in(parquet, path)
            return _to_frame(_conformed(parquet.read(use_threads=False), self.columns))

    def read_or_empty(self, path: Path) -> pd.DataFrame:
        """For the store, where a damaged file is skipped and its work is done again."""
        try:
            return self.read(path)
        except (pa.ArrowException, OSError, UserError):
            return self.of([])

    def read_all(self, files: Iterable[Path]) -> pd.DataFrame:
        return pd.concat([self.read(file) for file in files], ignore_index=True)


def kept(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows that were not dropped. They keep their labels in the index."""
    return frame[frame["dropped"].isna()]


def labelled(annotations: pd.DataFrame) -> pd.DataFrame:
    """The kept rows that have an adverb."""
    return kept(annotations).dropna(subset="adverb")


def drop(frame: pd.DataFrame, condition: pd.Series, reason: str) -> pd.DataFrame:
    """Gives `reason` to the rows that meet `condition` and have no reason yet.

    A dropped row stays in its table, so that every row is accounted for.
    """
    is_new = condition.fillna(False).astype(bool) & frame["dropped"].isna()
    return frame.assign(dropped=frame["dropped"].astype("str").mask(is_new, reason))


def account(frame: pd.DataFrame) -> dict[str, int]:
    """The rows read, dropped for each reason, and kept. The first is the sum of the others."""
    counts = frame["dropped"].value_counts().sort_index()
    commonest_first = counts.sort_values(ascending=False, kind="stable")
    dropped = {str(reason): int(count) for reason, count in commonest_first.items()}
    return {"read": len(frame), **dropped, "kept": len(kept(frame))}


def counted(counts: Mapping[str, int]) -> str:
    """Counts as text, such as "read 1,200, kept 900"."""
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())
