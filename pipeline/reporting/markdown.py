"""Markdown in which words from users' files stay words."""

import re
from collections.abc import Iterable, Sequence

from tabulate import tabulate


def escape(text: str) -> str:
    # An underscore inside a word does nothing, and escaping it would spoil the plain text.
    return re.sub(r"[\\`*\[\]<>|&]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [["" if cell is None else escape(str(cell)) for cell in row] for row in rows]
    return tabulate(cells, list(map(escape, header)), "github", disable_numparse=True)
