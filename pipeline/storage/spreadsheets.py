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
from pipeline.storage.files import read_text, require_writable, write_text
from pipeline.storage.tables import ROWS_PER_CHUNK, frame_of

CellRows = Iterable[Sequence[Any]]  # The header is somewhere near the top.
NumberedRows = Iterator[tuple[int, Sequence[Any]]]
Required = Sequence[str | tuple[str, ...]]
OtherNames = Mapping[str, Sequence[str]] | None
MAX_ROWS_ABOVE_HEADER = 100
_ID_COLUMNS = ("clip_id", "video_id", "youtube_id")
_HARMLESS_ID = r"[A-Za-z0-9_.-]+"  # A formula cannot call a function with these alone.


@dataclass(frozen=True)
class Sheet:
    """A table from a user's file. `rows` has its cells as text, and a `row` number for each."""

    path: Path
    header: list[str]
    rows: pd.DataFrame
    headings: list[str]  # The header as written, before other names were applied.
    rows_above: list[list[str]]  # Titles and notes above the header, spelled like its headings.

    def refuse(self, is_faulty: pd.Series, column: str, fault: str) -> None:
        """Raises an error that names the first faulty row, if there is one."""
        faulty = self.rows[is_faulty.fillna(False).astype(bool)]
        if faulty.empty:
            return
        row, value = faulty["row"].iloc[0], faulty[column].iloc[0]
        found = "is empty" if pd.isna(value) else f"is '{value[:80]}'"
        others = f" So do {len(faulty) - 1:,} more rows." if len(faulty) > 1 else ""
        raise UserError(f"{self.path}, row {row}: {column} {found}, which {fault}.{others}")


def _delimited(path: Path) -> Iterator[CellRows]:
    text = read_text(path)
    for separator in ",;\t|":
        yield csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True)


def _workbook(path: Path) -> Iterator[CellRows]:
    with CalamineWorkbook.from_path(path) as book:
        for sheet in book.sheets_metadata:
            if sheet.visible == SheetVisibleEnum.Visible:
                cells = book.get_sheet_by_name(sheet.name, load_merged_cells=False)
                yield cells.to_python(False, preserve_errors=True)


def _json_lines(path: Path) -> Iterator[CellRows]:
    text = read_text(path)

    def records() -> Iterator[dict[str, Any]]:
        for row, line in enumerate(io.StringIO(text, newline=None), 1):
            try:
                yield {**json.loads(line.strip() or "{}")}
            except (ValueError, TypeError) as error:
                raise UserError(f"{path}, row {row}: not a JSON object. Correct it.") from error

    keys = list({key: None for record in records() for key in record})
    yield _with_header(keys, ([record.get(key) for key in keys] for record in records()))


def _parquet(path: Path) -> Iterator[CellRows]:
    with path.open("rb") as file:
        table = pq.ParquetFile(file).read()
    batches = table.to_batches(ROWS_PER_CHUNK)
    rows = (row for batch in batches for row in zip(*batch.to_pydict().values(), strict=True))
    yield _with_header(table.column_names, rows)


def _with_header(header: Sequence[str], rows: CellRows) -> CellRows:
    yield header
    yield from rows


# A reader yields each candidate table: a workbook's sheets, or a text split by each separator.
READERS: dict[str, Callable[[Path], Iterator[CellRows]]] = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], _delimited),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], _workbook),
    **dict.fromkeys([".jsonl", ".ndjson"], _json_lines),
    ".parquet": _parquet,
}
TABLE_SUFFIXES = frozenset(READERS) - {".txt"}  # In a folder, a text file is usually a note.


def _cell_text(cell: Any) -> str:
    if isinstance(cell, str):
        # A leading quote stops a spreadsheet from running text as a formula. It is not content.
        return (cell[1:] if cell[:2] in ("'=", "'+", "'-", "'@") else cell).strip()
    if isinstance(cell, float) and math.isnan(cell):
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime.timedelta):
        return str(cell.total_seconds())
    if isinstance(cell, CellError):
        return cell.value
    return "" if cell is None else str(cell)


def _column_name(cell: Any) -> str:
    """Turns a heading such as "Clip ID" or "clipId" into clip_id."""
    heading = _cell_text(cell).replace("YouTube", "youtube")
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)
    return "_".join(re.findall(r"[^\W_]+", spaced.lower()))


class _Header(NamedTuple):
    row: int
    headings: list[str]  # The cells, in lower case and joined by underscores.
    names: list[str]  # The headings, after other names were applied.
    missing: list[tuple[str, ...]]
    rows_above: list[list[str]]
    rows_below: NumberedRows


def _headers(path: Path, required: Required, other_names: OtherNames) -> Iterator[_Header]:
    """Yields each row that may be the header, with the required columns that it is missing."""
    reader = READERS.get(path.suffix.lower(), _delimited)
    first_row = int(reader not in (_json_lines, _parquet))  # Their header is not a row.
    for cells in reader(path):
        rows = enumerate(cells, first_row)
        above: list[list[str]] = []
        for row, headings in _possible_headers(rows):
            names = _renamed(headings, other_names)
            missing = [group for group in _column_choices(required) if set(group).isdisjoint(names)]
            yield _Header(max(row, 1), headings, names, missing, above, rows)
            if not missing and reader is _delimited:
                return
            if not missing:
                break
            above = [*above, headings]


def _column_choices(required: Required) -> list[tuple[str, ...]]:
    return [(group,) if isinstance(group, str) else group for group in required]


def _renamed(header: list[str], other_names: OtherNames) -> list[str]:
    for name, others in (other_names or {}).items():
        present = [other for other in others if other in header]
        if present and present[0] != name:
            swap = {present[0]: name, name: ""}
            header = [swap.get(heading, heading) for heading in header]
    return header


def has_columns(path: Path, required: Required, other_names: OtherNames = None) -> bool:
    """Whether the file is a table with these columns. Only its header is read."""
    try:
        return any(not header.missing for header in _headers(path, required, other_names))
    except (CalamineError, pa.ArrowException, OSError, UserError):
        return False


def read_sheet(
    path: Path,
    required: Required,
    optional: Sequence[str] = (),
    other_names: OtherNames = None,
    with_others: bool = False,
) -> Sheet:
    """Reads a user's table as text. Only an empty cell is missing: "none" and "NA" are words.

    A name in `required` is a column that must have no empty cell, and a tuple is a choice of
    columns. `other_names` lists the headings that may stand for a column, in order of preference.
    `with_others` adds the columns that were not asked for.
    """
    groups = _column_choices(required)
    names = [*(name for group in groups for name in group), *optional]
    if not path.is_file():
        raise UserError(f"{path} is missing. It needs the columns {_describe_columns(groups)}.")

    sheets = []
    nearest = (len(groups), 1, groups)  # The row that is missing the fewest columns.
    try:
        for header in _headers(path, required, other_names):
            nearest = min(nearest, (len(header.missing), header.row, header.missing))
            if not header.missing:
                rows = _read_rows(path, header, names, with_others)
                sheets.append(Sheet(path, header.names, rows, header.headings, header.rows_above))
    except (CalamineError, pa.ArrowException, OSError) as error:
        raise UserError(f"{path} cannot be read: {error}. Save it again.") from error
    if not sheets:
        _, row, missing = nearest
        columns = _describe_columns(missing)
        raise UserError(f"{path}, row {row}: the header lacks {columns}. Add it.")
    if len(sheets) > 1:
        raise UserError(f"{path} has {len(sheets)} sheets with these columns. Keep or show one.")
    sheet = sheets[0]
    for name in required:
        if isinstance(name, str):
            fault = "is not allowed. Fill it in, or remove the row"
            sheet.refuse(sheet.rows[name].isna(), name, fault)
    return sheet


def _describe_columns(groups: Sequence[tuple[str, ...]]) -> str:
    return ", ".join(g[0] if len(g) == 1 else f"one of ({', '.join(g)})" for g in groups)


def _possible_headers(rows: NumberedRows) -> Iterator[tuple[int, list[str]]]:
    try:
        for row, cells in islice(rows, MAX_ROWS_ABOVE_HEADER + 1):
            yield row, list(map(_column_name, cells))
    except csv.Error:
        return  # Quotes fall in odd places when the separator is the wrong one.


def _read_rows(path: Path, header: _Header, names: list[str], with_others: bool) -> pd.DataFrame:
    if repeated := [name for name in names if header.names.count(name) > 1]:
        raise UserError(f"{path} has two columns named {repeated[0]}. Keep one.")
    present = [name for name in names if name in header.names]
    others = [name for name in dict.fromkeys(header.names) if name not in ("", "row", *names)]
    if not with_others:
        others = []
    places = [header.names.index(name) for name in present + others]
    as_written = [header.headings[place] for place in places[: len(present)]]

    def is_heading(texts: list[str | None]) -> bool:
        """Whether the row repeats the header, as it does where two files were joined."""
        return all(
            text and _column_name(text) == heading
            for text, heading in zip(texts, as_written, strict=False)
        )

    def records() -> Iterator[list[Any]]:
        row = 0
        try:
            for row, cells in header.rows_below:
                if any(map(_cell_text, cells[len(header.names) :])):
                    raise UserError(f"{path}, row {row}: more cells than columns. Quote the text.")
                wanted = [cells[place] if place < len(cells) else None for place in places]
                if any(isinstance(cell, list | dict) for cell in wanted[: len(present)]):
                    raise UserError(
                        f"{path}, row {row}: a cell holds a list. Give each item a row."
                    )
                texts = [_cell_text(cell) or None for cell in wanted]
                if any(texts[: len(present)]) and not is_heading(texts):
                    yield [*texts, row]
        except csv.Error as error:
            raise UserError(f"{path}, row {row + 1}: {error}. Check its quotes.") from error

    columns = dict.fromkeys(present + others, pa.string()) | {"row": pa.int64()}
    absent = {name: pd.Series(dtype="str") for name in names if name not in present}
    return frame_of(records(), columns).assign(**absent)[[*names, *others, "row"]]


def check_destination(path: Path, may_replace: Callable[[Path], bool] | None = None) -> None:
    """Checks, before any slow work, that `--out` can be written and that nothing would be lost."""
    if path.suffix.lower() != ".csv" or path.is_dir():
        raise UserError(f"--out is '{path}'. Name a .csv file, which any spreadsheet opens.")
    if path.exists() and not (may_replace and may_replace(path)):
        raise UserError(
            f"{path} exists, and may hold your labels or verdicts. Give --out another name."
        )
    require_writable(path.parent)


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
