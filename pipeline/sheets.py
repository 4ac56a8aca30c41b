"""CSV files as people save them: any encoding, separator or case, with titles and empty rows."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

import polars as pl
from charset_normalizer import from_bytes

from pipeline.errors import UserError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # What spreadsheets write.
_SEPARATORS = ",;\t|"


def _column_name(cell: str) -> str:
    return "_".join(cell.lower().replace("-", " ").split())


def read_sheet(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> pl.DataFrame:
    """Those columns as text, and each row's `line` in the file. Only empty cells are null."""
    if not path.is_file():
        raise UserError(f"{path} is missing. It should have the columns {', '.join(required)}.")
    text = str(from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=1).best() or "")
    for separator in _SEPARATORS:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True)
        try:
            headers = (list(map(_column_name, cells)) for cells in reader)
            header = next((names for names in headers if set(required) <= set(names)), None)
        except csv.Error:
            continue  # Quotes fall in odd places when the separator is the wrong one.
        if header is None:
            continue
        try:
            rows = [(reader.line_num, cells) for cells in reader if "".join(cells).strip()]
        except csv.Error as error:
            raise UserError(f"{path}, line {reader.line_num}: {error}. Mend its quotes.") from error
        return _table(path, header, rows, required, optional)
    raise UserError(f"{path} has no header row with the columns {', '.join(required)}.")


def _table(
    path: Path,
    header: list[str],
    rows: list[tuple[int, list[str]]],
    required: Sequence[str],
    optional: Sequence[str],
) -> pl.DataFrame:
    names = [*required, *optional]
    if repeated := [name for name in names if header.count(name) > 1]:
        raise UserError(f"{path} has two columns named {repeated[0]}. Keep one.")
    table = []
    for line, cells in rows:
        if list(map(_column_name, cells)) == header:  # Where two files were joined.
            continue
        if "".join(cells[len(header) :]).strip():
            raise UserError(f"{path}, line {line}: more cells than columns. Quote the text.")
        row = {name: cell.strip() or None for name, cell in zip(header, cells, strict=False)}
        if empty := [name for name in required if not row.get(name)]:
            raise UserError(
                f"{path}, line {line}: {empty[0]} is empty. Fill it in, or remove the row."
            )
        table.append((*map(row.get, names), line))
    return pl.DataFrame(table, dict.fromkeys(names, pl.String) | {"line": pl.Int64}, orient="row")
