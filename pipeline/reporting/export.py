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
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\textasciitilde{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$"}
)


def escape(text: str) -> str:
    """Text that Markdown shows as it is, on one line."""
    # An underscore inside a word does nothing, and escaping it would spoil the plain text.
    return re.sub(r"[\\`*\[\]<>|&]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))


def latex_escape(text: str) -> str:
    """Text that LaTeX prints as it is."""
    printable = "".join(filter(str.isprintable, " ".join(text.split())))
    escaped = re.sub("-(?=-)", "-{}", printable.translate(_LATEX))  # Two hyphens make a dash.
    # At the start of a row, these would be read as options of the command before them.
    return "{}" + escaped if escaped.startswith(("[", "*")) else escaped


def interval(score: Record, unit: str = "") -> str:
    return f"{score['score']:.1f}{unit} ({score['low']:.1f} to {score['high']:.1f})"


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
    """A table of the report. `cells` has `row`, `column`, `text` and the values in the text.

    The CSV file has those values in place of the text.
    """

    name: str  # Of its files.
    title: str
    note: str
    cells: pd.DataFrame

    @property
    def kind(self) -> str:
        """The first word of its name, such as `table3` or `figure10`."""
        return self.name.partition("_")[0]

    @property
    def is_figure(self) -> bool:
        return self.name.startswith("figure")

    @property
    def place_in_paper(self) -> tuple[bool, int]:
        """A key that sorts tables before figures, by number. Those with no number come first."""
        return self.is_figure, int("".join(filter(str.isdigit, self.kind)) or 0)

    def grid(self) -> Grid:
        return grid_of(self.cells)

    def markdown(self) -> str:
        heading = f"**{escape(self.title)}.** {escape(self.note)}"
        return heading if self.cells.empty else f"{heading}\n\n{markdown_table(*self.grid())}"

    def latex(self) -> str:
        header, rows = self.grid()
        if not rows:
            header, rows = [""], [["None"]]
        head, *body = (" & ".join(map(latex_escape, row)) + r" \\" for row in [header, *rows])
        lines = [
            "% " + " ".join(f"{self.title}. {self.note}".split()),
            rf"\begin{{tabular}}{{{'l' * len(header)}}}",
            *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}",
        ]
        return "\n".join(lines)

    def write(self, folder: Path) -> None:
        write_text(folder / f"{self.name}.md", self.markdown() + "\n")
        write_text(folder / f"{self.name}.tex", self.latex() + "\n")
        write_csv(self.cells.drop(columns="text"), folder / f"{self.name}.csv")
