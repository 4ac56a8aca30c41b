"""Tables as people save them: any encoding, separator or case, with titles and empty rows."""

import csv
import datetime
import io
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from pipeline.errors import UserError
from pipeline.storage.files import read_text, write_text
from pipeline.storage.tables import ROWS_PER_CHUNK, frame_of

Cells = Iterable[Sequence[Any]]  # Rows of cells, with the header somewhere near the top.
Rows = Iterator[tuple[int, Sequence[Any]]]  # Those rows, numbered.
Required = Sequence[str | tuple[str, ...]]
OtherNames = Mapping[str, Sequence[str]] | None
MAX_ROWS_ABOVE_HEADER = 100
_ID_COLUMNS = ("clip_id", "video_id", "youtube_id")
_HARMLESS_ID = r"[A-Za-z0-9_.-]+"  # With no brackets, bars or spaces, it can call nothing.


@dataclass(frozen=True)
class Sheet:
    """`rows` has the columns asked for, as text, and each one's `row` number in the file."""

    path: Path
    header: list[str]
    rows: pd.DataFrame
    headings: list[str]  # The header, before any heading was taken to stand for another.

    def refuse(self, is_faulty: pd.Series, column: str, fault: str) -> None:
        """Raises an error that names the first faulty row, if there is one."""
        faulty = self.rows[is_faulty.fillna(False).astype(bool)]
        if faulty.empty:
            return
        row, value = faulty["row"].iloc[0], faulty[column].iloc[0]
        found = "is empty" if pd.isna(value) else f"is '{value[:80]}'"
        others = f" So do {len(faulty) - 1:,} more rows." if len(faulty) > 1 else ""
        raise UserError(f"{self.path}, row {row}: {column} {found}, which {fault}.{others}")


def _delimited(path: Path) -> Iterator[Cells]:
    text = read_text(path)
    for separator in ",;\t|":
        yield csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True)


def _workbook(path: Path) -> Iterator[Cells]:
    with CalamineWorkbook.from_path(path) as book:
        for sheet in book.sheets_metadata:
            if sheet.visible == SheetVisibleEnum.Visible:
                cells = book.get_sheet_by_name(sheet.name, load_merged_cells=False)
                yield cells.to_python(False, preserve_errors=True)


def _json_lines(path: Path) -> Iterator[Cells]:
    text = read_text(path)

    def records() -> Iterator[dict[str, Any]]:
        for row, line in enumerate(io.StringIO(text, newline=None), 1):
            try:
                yield {**json.loads(line.strip() or "{}")}
            except (ValueError, TypeError) as error:
                raise UserError(f"{path}, row {row}: not a JSON object. Mend it.") from error

    keys = list({key: None for record in records() for key in record})
    yield _headed(keys, ([record.get(key) for key in keys] for record in records()))


def _parquet(path: Path) -> Iterator[Cells]:
    with path.open("rb") as file:
        table = pq.ParquetFile(file).read()
    batches = table.to_batches(ROWS_PER_CHUNK)
    rows = (row for batch in batches for row in zip(*batch.to_pydict().values(), strict=True))
    yield _headed(table.column_names, rows)


def _headed(header: Sequence[str], rows: Cells) -> Cells:
    yield header
    yield from rows


# Each gives the places where the table may be: a workbook's sheets, or a text under each separator.
LAYOUTS: dict[str, Callable[[Path], Iterator[Cells]]] = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], _delimited),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], _workbook),
    **dict.fromkeys([".jsonl", ".ndjson"], _json_lines),
    ".parquet": _parquet,
}
TABLE_SUFFIXES = frozenset(LAYOUTS) - {".txt"}  # In a folder, a text file is usually a note.


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        # The mark with which write_csv and others keep text from being run as a formula.
        return (cell[1:] if cell[:2] in ("'=", "'+", "'-", "'@") else cell).strip()
    if isinstance(cell, float) and math.isnan(cell):
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime.timedelta):
        return str(cell.total_seconds())
    return "" if cell is None else cell.value if isinstance(cell, CellError) else str(cell)


def _column_name(cell: Any) -> str:
    return "_".join(
        re.findall(
            r"[^\W_]+",
            re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _text(cell).replace("YouTube", "youtube")).lower(),
        )
    )


class _Header(NamedTuple):
    row: int
    headings: list[str]  # As written, in the form of column names.
    names: list[str]  # The same, with those that stand for a column under its name.
    lacking: list[tuple[str, ...]]
    rows_below: Rows


def _headers(path: Path, required: Required, other_names: OtherNames) -> Iterator[_Header]:
    """Each row that may be a header. The caller reads on from one that lacks nothing."""
    layout = LAYOUTS.get(path.suffix.lower(), _delimited)
    first_row = int(layout not in (_json_lines, _parquet))  # Their header is not a row.
    for cells in layout(path):
        rows = enumerate(cells, first_row)
        for row, headings in _possible_headers(rows):
            names = _renamed(headings, other_names)
            lacking = [group for group in _groups(required) if set(group).isdisjoint(names)]
            yield _Header(max(row, 1), headings, names, lacking, rows)
            if not lacking and layout is _delimited:
                return
            if not lacking:
                break


def _groups(required: Required) -> list[tuple[str, ...]]:
    return [(group,) if isinstance(group, str) else group for group in required]


def _renamed(header: list[str], other_names: OtherNames) -> list[str]:
    for name, others in (other_names or {}).items():
        present = [other for other in others if other in header]
        if present and present[0] != name:
            swap = {present[0]: name, name: ""}
            header = [swap.get(heading, heading) for heading in header]
    return header


def has_columns(path: Path, required: Required, other_names: OtherNames = None) -> bool:
    """From the header alone. A file that is no table has none."""
    try:
        return any(not header.lacking for header in _headers(path, required, other_names))
    except (CalamineError, pa.ArrowException, OSError, UserError):
        return False


def read_sheet(
    path: Path,
    required: Required,
    optional: Sequence[str] = (),
    other_names: OtherNames = None,
    with_others: bool = False,
) -> Sheet:
    """Only empty cells are null. A required name has no empty cell; a tuple needs any one column.

    `other_names` has, in order of preference, the headings that may stand for a column.
    `with_others` adds the columns that were not asked for.
    """
    groups = _groups(required)
    names = [*(name for group in groups for name in group), *optional]
    if not path.is_file():
        raise UserError(f"{path} is missing. It should have the columns {_listed(groups)}.")

    found, nearest = [], (len(groups), 1, groups)
    try:
        for header in _headers(path, required, other_names):
            nearest = min(nearest, (len(header.lacking), header.row, header.lacking))
            if not header.lacking:
                found.append(
                    Sheet(
                        path,
                        header.names,
                        _frame(path, header, names, with_others),
                        header.headings,
                    )
                )
    except (CalamineError, pa.ArrowException, OSError) as error:
        raise UserError(f"{path} cannot be read: {error}. Save it again.") from error
    if not found:
        raise UserError(
            f"{path}, row {nearest[1]}: the header lacks {_listed(nearest[2])}. Add it."
        )
    if len(found) > 1:
        raise UserError(f"{path} has {len(found)} sheets with these columns. Keep or show one.")
    for name in (name for name in required if isinstance(name, str)):
        found[0].refuse(
            found[0].rows[name].isna(), name, "is not allowed. Fill it in, or remove the row"
        )
    return found[0]


def _listed(groups: Sequence[tuple[str, ...]]) -> str:
    return ", ".join(g[0] if len(g) == 1 else f"one of ({', '.join(g)})" for g in groups)


def _possible_headers(rows: Rows) -> Iterator[tuple[int, list[str]]]:
    try:
        for row, cells in islice(rows, MAX_ROWS_ABOVE_HEADER + 1):
            yield row, list(map(_column_name, cells))
    except csv.Error:
        return  # Quotes fall in odd places when the separator is the wrong one.


def _frame(path: Path, header: _Header, names: list[str], with_others: bool) -> pd.DataFrame:
    if repeated := [name for name in names if header.names.count(name) > 1]:
        raise UserError(f"{path} has two columns named {repeated[0]}. Keep one.")
    present = [name for name in names if name in header.names]
    others = [name for name in dict.fromkeys(header.names) if name not in ("", "row", *names)]
    if not with_others:
        others = []
    places = [header.names.index(name) for name in present + others]
    as_written = [header.headings[place] for place in places[: len(present)]]

    def is_heading(texts: list[str | None]) -> bool:
        """The header again, where two files were joined."""
        return all(
            text and _column_name(text) == heading
            for text, heading in zip(texts, as_written, strict=False)
        )

    def records() -> Iterator[list[Any]]:
        row = 0
        try:
            for row, cells in header.rows_below:
                if any(map(_text, cells[len(header.names) :])):
                    raise UserError(f"{path}, row {row}: more cells than columns. Quote the text.")
                wanted = [cells[place] if place < len(cells) else None for place in places]
                if any(isinstance(cell, list | dict) for cell in wanted[: len(present)]):
                    raise UserError(
                        f"{path}, row {row}: a cell holds a list. Give each item a row."
                    )
                texts = [_text(cell) or None for cell in wanted]
                if any(texts[: len(present)]) and not is_heading(texts):
                    yield [*texts, row]
        except csv.Error as error:
            raise UserError(f"{path}, row {row + 1}: {error}. Mend its quotes.") from error

    columns = dict.fromkeys(present + others, pa.string()) | {"row": pa.int64()}
    absent = {name: pd.Series(dtype="str") for name in names if name not in present}
    return frame_of(records(), columns).assign(**absent)[[*names, *others, "row"]]


def write_csv(table: pd.DataFrame, path: Path, for_excel: bool = False) -> None:
    """Text that a spreadsheet would run as a formula gets a quote before it.

    Programs join on ids, so those stay as they are unless the file is meant for a spreadsheet.
    """
    table = table.reset_index(drop=True)
    for name, column in table.items():
        if pd.api.types.is_bool_dtype(column):
            table[name] = column.map({True: "true", False: "false"})
        elif pd.api.types.is_float_dtype(column):
            table[name] = column.round(3)
        elif not pd.api.types.is_numeric_dtype(column):
            text = column.astype("str")
            is_formula = text.str.contains(r"^[=+\-@\t\r]")
            if name in _ID_COLUMNS and not for_excel:
                is_formula &= ~text.str.fullmatch(_HARMLESS_ID)
            text = text.mask(is_formula, "'" + text)
            # Python's writer leaves a carriage return unquoted, where it would end the row.
            table[name] = text.str.replace(r"\r\n?", "\n", regex=True)
    content = table.to_csv(index=False, lineterminator="\n")
    write_text(path, f"\ufeff{content}" if for_excel else content)
