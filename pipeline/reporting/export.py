"""Formats scores and tables as Markdown, LaTeX and CSV. Users' words are escaped in each."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from tabulate import tabulate

from pipeline.storage.files import write_text
from pipeline.storage.spreadsheets import write_csv
from pipeline.storage.tables import records

Grid = tuple[list[str], list[list[str]]]  # A header, and rows.
Record = Mapping[str, Any]  # A row of a table.
TEXT_COLUMNS = ["row", "column", "text"]


def escape(text: str) -> str:
    """Text that Markdown shows as it is, on one line."""
    # An underscore inside a word does nothing, and escaping it would spoil the plain text.
    return re.sub(r"[\\`*\[\]<>|&]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))


def interval(score: Record) -> str:
    return "{score:.1f} ({low:.1f} to {high:.1f})".format_map(score)


def signed_interval(difference: Record) -> str:
    return "{score:+z.1f} ({low:+z.1f} to {high:+z.1f})".format_map(difference)


def comparison(difference: Record, other: str) -> str:
    """Words such as "is above `other`", which claim only what the interval allows."""
    if difference["low"] > 0:
        relation = "above"
    elif difference["high"] < 0:
        relation = "below"
    else:
        relation = "not clearly different from"
    return f"is {relation} {other}: {signed_interval(difference)}"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [["" if cell is None else escape(str(cell)) for cell in row] for row in rows]
    return tabulate(cells, list(map(escape, header)), "github", disable_numparse=True)


def grid_of(cells: pd.DataFrame) -> Grid:
    """Lays out each cell's `text` by its `row` and `column`, in order of first appearance."""
    rows: dict[str, dict[str, str]] = {}
    for cell in records(cells):
        rows.setdefault(cell["row"], {})[cell["column"]] = cell["text"]
    columns = cells["column"].unique().tolist()
    lines = [[row, *(texts.get(column, "") for column in columns)] for row, texts in rows.items()]
    return ["", *columns], lines


@dataclass(frozen=True)
class ReportTable:
    """A table of the report. `cells` has `row`, `column`, `text` and the numbers in the text."""

    name: str  # Of its files.
    title: str
    note: str
    cells: pd.DataFrame

    @property
    def is_figure(self) -> bool:
        return self.name.startswith("figure")

    @property
    def place_in_paper(self) -> tuple[bool, int]:
        """A key that sorts tables before figures, by number. Those with no number come first."""
        return self.is_figure, int("".join(filter(str.isdigit, self.name.partition("_")[0])) or 0)

    def grid(self) -> Grid:
        return grid_of(self.cells)

    def markdown(self) -> str:
        heading = f"**{escape(self.title)}.** {escape(self.note)}"
        return heading if self.cells.empty else f"{heading}\n\n{markdown_table(*self.grid())}"

    def latex(self) -> str:
        header, rows = self.grid()
        body = tabulate(rows, header, "latex_booktabs", disable_numparse=True)
        return f"% {self.title}. {self.note}\n" + body.replace("±", r"$\pm$")

    def write(self, folder: Path) -> None:
        write_text(folder / f"{self.name}.md", self.markdown() + "\n")
        write_text(folder / f"{self.name}.tex", self.latex() + "\n")
        write_csv(self.cells.drop(columns="text"), folder / f"{self.name}.csv")
