"""A table as Markdown, LaTeX and CSV. In each, words from users' files stay words."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from tabulate import tabulate

from pipeline.storage.files import write_text
from pipeline.storage.spreadsheets import write_csv

Grid = tuple[list[str], list[list[str]]]  # A header, and rows.


def escape(text: str) -> str:
    # An underscore inside a word does nothing, and escaping it would spoil the plain text.
    return re.sub(r"[\\`*\[\]<>|&]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))


def interval(score: float, low: float, high: float) -> str:
    return f"{score:.1f} ({low:.1f} to {high:.1f})"


def signed_interval(score: float, low: float, high: float) -> str:
    return f"{score:+z.1f} ({low:+z.1f} to {high:+z.1f})"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [["" if cell is None else escape(str(cell)) for cell in row] for row in rows]
    return tabulate(cells, list(map(escape, header)), "github", disable_numparse=True)


@dataclass(frozen=True)
class ReportTable:
    """A table of the report. `cells` has `row`, `column`, `text` and the text's numbers."""

    name: str
    title: str
    note: str
    cells: pl.DataFrame

    @property
    def is_figure(self) -> bool:
        return self.name.startswith("figure")

    @property
    def place_in_paper(self) -> tuple[bool, int]:
        """Those that the paper lacks come first."""
        return self.is_figure, int("".join(filter(str.isdigit, self.name.partition("_")[0])) or 0)

    def grid(self) -> Grid:
        columns, rows = (self.cells[axis].unique(maintain_order=True) for axis in ("column", "row"))
        texts = {
            (row, column): text for row, column, text in self.cells["row", "column", "text"].rows()
        }
        return ["", *columns], [[row, *(texts.get((row, c), "") for c in columns)] for row in rows]

    def markdown(self) -> str:
        heading = f"**{escape(self.title)}.** {escape(self.note)}"
        return f"{heading}\n\n{markdown_table(*self.grid())}" if self.cells.height else heading

    def latex(self) -> str:
        header, rows = self.grid()
        body = tabulate(rows, header, "latex_booktabs", disable_numparse=True)
        return f"% {self.title}. {self.note}\n" + body.replace("±", r"$\pm$")

    def write(self, folder: Path) -> None:
        write_text(folder / f"{self.name}.md", self.markdown() + "\n")
        write_text(folder / f"{self.name}.tex", self.latex() + "\n")
        write_csv(self.cells.drop("text"), folder / f"{self.name}.csv")
