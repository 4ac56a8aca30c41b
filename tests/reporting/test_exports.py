"""Each table's Markdown, CSV and LaTeX files, and the figures."""

import re
import shutil
import subprocess

import matplotlib
import pandas as pd
import pytest

from pipeline.reporting.dataset_table import dataset_table
from pipeline.reporting.export import TEXT_COLUMNS, ReportTable, escape, latex_escape
from pipeline.reporting.figures import STYLE, figure_of
from pipeline.storage.schemas import VERDICTS
from pipeline.storage.tables import records

AWKWARD = [
    "[paper]",
    "*star",
    "a_b & 5% #1 $x^2 ~{y}",
    "\\input{a} <|>",
    "--x",
    "café\nnoir\x07",
    '"',
]
EMPTY = ReportTable("empty", "Empty", "No rows.", pd.DataFrame(columns=[*TEXT_COLUMNS, "score"]))


@pytest.fixture(scope="module")
def tables(report):
    pairs = report.accounts["pairs"]
    verdicts = VERDICTS.of({"dataset": "source", "is_right": n < 7} for n in range(10))
    published = {"source": "VATEX_Adverbs"}
    return [*report.tables, dataset_table(pairs, report.accounts["clips"], verdicts, published)]


def test_every_export_holds_the_values_of_its_table(tables, tmp_path):
    kinds = {"decisions", "halves", "missed", "rows"}
    assert {f"actions_{kind}_actions" for kind in kinds} < {table.name for table in tables}
    for table in tables:
        table.write(tmp_path)
        csv = pd.read_csv(tmp_path / f"{table.name}.csv", dtype={"row": "str", "column": "str"})
        assert len(csv) == len(table.cells) > 0
        for cell, saved in zip(records(table.cells), records(csv), strict=True):
            assert (saved.pop("row"), saved.pop("column")) == (cell["row"], cell["column"])
            if cell["text"] in ["", *saved.values()]:
                continue
            numbers = list(re.finditer(r"-?\d+(?:\.(\d+))?", cell["text"].replace(",", "")))
            assert numbers, (table.name, cell)
            values = [value for value in saved.values() if isinstance(value, int | float)]
            for number in numbers:
                rounding = 0.5 * 10 ** -len(number[1] or "") + 0.0005
                assert any(abs(value - float(number[0])) <= rounding for value in values), cell

        _, rows = table.grid()
        markdown = " ".join((tmp_path / f"{table.name}.md").read_text().split())
        latex = (tmp_path / f"{table.name}.tex").read_text()
        for row in rows:
            assert " ".join(f"| {' | '.join(map(escape, row))} |".split()) in markdown
            assert " & ".join(map(latex_escape, row)) in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="No pdflatex")
def test_the_latex_of_every_table_compiles(tables, tmp_path):
    cells = pd.DataFrame([(word, word, word) for word in AWKWARD], columns=TEXT_COLUMNS)
    tables = [*tables, EMPTY, ReportTable("awkward", "Two\nlines $", "\n".join(AWKWARD), cells)]
    for table in tables:
        table.write(tmp_path)
    (tmp_path / "all.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}"
        + "\n\n".join(rf"\input{{{table.name}}}" for table in tables)
        + r"\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout[-2000:]


def test_an_empty_table_has_a_column_in_latex():
    assert r"\begin{tabular}{l}" in EMPTY.latex()


def test_words_stay_words_in_every_format(tmp_path):
    word = "=<b>x|y</b> [z](u) _i_ a_b 5% \\input{a}"
    cells = pd.DataFrame([{"row": word, "column": "c", "text": "1 ±2", "score": -1.0}])
    ReportTable("t", "Title", "Note", cells).write(tmp_path)
    assert r"=\<b\>x\|y\</b\> \[z\](u) \_i\_ a_b 5% \\input{a}" in (tmp_path / "t.md").read_text()
    assert r"a\_b 5\% \textbackslash{}input\{a\} & 1 $\pm$2" in (tmp_path / "t.tex").read_text()
    assert pd.read_csv(tmp_path / "t.csv").iloc[0].tolist() == [f"'{word}", "c", -1.0]


def test_every_figure_names_its_axes_and_keeps_its_text_inside_the_picture(report):
    labels = {}
    for table in report.tables:
        if table.is_figure:
            with matplotlib.rc_context(STYLE):
                figure = figure_of(table)
                figure.draw_without_rendering()
                drawn = figure.get_tightbbox()
            assert figure.bbox_inches.padded(0.01).contains(*drawn.min), table.name
            assert figure.bbox_inches.padded(0.01).contains(*drawn.max), table.name
            labels[table.kind] = (figure.axes[0].get_xlabel(), figure.axes[0].get_ylabel())
    assert labels == {
        "figure6": ("Pseudo-labels for each clip (k)", "Accuracy (%)"),
        "figure10": ("Accuracy (%)", "Antonym pair"),
        "figure4": ("Adverb", "Action"),
        "figure": ("Count", "Adverb"),
    }
