"""The paper's figures, as PNG files. The numbers behind each are among the tables."""

from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from textwrap import fill
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from pipeline.reporting.export import TEXT_COLUMNS, ReportTable
from pipeline.reporting.results import TaskResults, in_regime
from pipeline.storage.files import atomic

# A figure is as wide as a phone's screen and grows downwards, so the page never has to shrink it.
WIDTH_INCHES = 3.6
FONT_POINTS = 9
LINE_INCHES = 0.16
CHARACTERS_PER_LINE = 50
MAX_TICK_CHARACTERS = 16
CSS_PIXELS_PER_INCH = 96
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A dollar sign in a user's word must not start a formula.
    "font.size": FONT_POINTS,
    "figure.titlesize": FONT_POINTS + 1,
    "figure.labelsize": FONT_POINTS,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_AXIS_TITLES = {"score": "Accuracy (%)", "count": "Count", "threshold": "Threshold"}
_SETTING_TITLES = {
    "figure6": "Pseudo-labels for each clip (k)",
    "figure7": "Action-only rows for each labelled row",
    "figure11": "Smoothing factor (lambda)",
    "figure12": "Base threshold (tau)",
}
# Figure 5 compares Pseudo-Adverbs with these variants of it.
_PSEUDO_LABEL_SERIES = {
    "pseudo_adverbs.k=1": "One label per clip",
    "pseudo_adverbs.thresholding=none": "No threshold",
    "pseudo_adverbs.thresholding=fixed": "Fixed threshold",
    "pseudo_adverbs": "Pseudo-Adverbs",
}


def distributions(task: TaskResults) -> Iterator[ReportTable]:
    """Figures 4 and 5, the long tail and the thresholds. The commonest adverb comes first."""

    def table(name: str, title: str, cells: pd.DataFrame, value: str = "count") -> ReportTable:
        shown = cells[value].round().astype(int) if value == "count" else cells[value]
        cells = cells.assign(row=cells["adverb"], text=shown.astype(str))[[*TEXT_COLUMNS, value]]
        return ReportTable(f"{name}_{task.name}", f"{title} ({task.name})", task.caveat, cells)

    totals = task.annotations.groupby("adverb").size().sort_values(ascending=False, kind="stable")
    adverbs = totals.index.to_frame(index=False)
    pairs = task.annotations.groupby(["adverb", "action"], sort=False).size()
    pairs = adverbs.merge(pairs.reset_index(name="count")).rename(columns={"action": "column"})
    yield table("figure4", "Figure 4: rows for each action and adverb", pairs)
    tail = totals.reset_index(name="count").assign(column="Rows")
    yield table("figure_tail", "The long tail: rows for each adverb", tail)

    labels = adverbs.merge(in_regime(task.pseudo_labels, task.ablation_regime))
    labels = labels.assign(column=labels["method"].map(_PSEUDO_LABEL_SERIES)).dropna(
        subset="column"
    )
    thresholds = labels[labels["method"] == "pseudo_adverbs"]
    if len(thresholds):
        title = "Thresholds in the last epoch, commonest adverb first"
        yield table("figure_thresholds", title, thresholds, "threshold")
    if len(labels):
        title = "Figure 5: pseudo-labels accepted in the last epoch"
        yield table("figure5", title, labels.rename(columns={"accepted": "count"}))


def _draw_pairs(axes: Axes, cells: pd.DataFrame) -> None:
    adverbs = cells["row"].unique()
    totals = cells.groupby("column")["count"].sum()
    actions = totals.sort_values(ascending=False, kind="stable").index
    counts = cells.pivot(index="column", columns="row", values="count").loc[actions, adverbs]
    image = axes.imshow(counts.to_numpy(float), norm=LogNorm(), aspect="auto")
    axes.set_xticks(range(len(adverbs)), adverbs, rotation=90)
    axes.set_yticks(range(len(actions)), actions)
    axes.set(xlabel="Adverb", ylabel="Action")
    ticks = [1, 3, 10, 30, 100, 300, 1000]
    axes.figure.colorbar(
        image, label="Rows", format="%g", ticks=ticks, location="top", aspect=30
    ).minorticks_off()


def _draw_bars(axes: Axes, cells: pd.DataFrame) -> None:
    labels = list(cells["row"].unique())
    series = cells.groupby("column", sort=False)
    value = next(column for column in _AXIS_TITLES if column in cells)
    height = 0.8 / len(series)
    colours = matplotlib.colormaps["tab10" if len(series) <= 10 else "tab20"]
    for number, (name, bars) in enumerate(series):
        y = np.array([labels.index(row) for row in bars["row"]]) - 0.4 + (number + 0.5) * height
        axes.barh(y, bars[value], height, label=name, color=colours(number % colours.N))
        if "score" in bars:
            axes.hlines(y, bars["low"], bars["high"], "black", linewidth=0.7)
    axes.set_yticks(range(len(labels)), [fill(label, MAX_TICK_CHARACTERS) for label in labels])
    axes.set(xlabel=_AXIS_TITLES[value], ylim=(len(labels) - 0.5, -0.5))
    axes.set_ylabel("Antonym pair" if value == "score" else "Adverb")


def _draw_curve(axes: Axes, cells: pd.DataFrame, setting: str) -> None:
    """A row is a value of the ablated setting, or else a method to compare with."""
    cells = cells.assign(value=pd.to_numeric(cells["row"], errors="coerce"))
    curve = cells.dropna(subset="value").sort_values("value")
    axes.plot(curve["value"], curve["score"], marker="o", label="Pseudo-Adverbs")
    axes.fill_between(curve["value"], curve["low"], curve["high"], alpha=0.15, linewidth=0)
    others = cells.loc[cells["value"].isna(), ["row", "score"]].to_numpy()
    for number, ((title, score), dashes) in enumerate(zip(others, cycle([":", "--", "-."]))):
        axes.axhline(score, color=f"C{number + 1}", linestyle=dashes, label=title)
    axes.set(xlabel=setting, ylabel="Accuracy (%)")


def _plot_inches(table: ReportTable) -> tuple[float, float]:
    """The width and height of a figure, without its title, legend and note."""
    rows, columns = table.cells["row"].nunique(), table.cells["column"].nunique()
    if table.kind == "figure4":
        return max(WIDTH_INCHES, 1 + LINE_INCHES * rows), 1.8 + LINE_INCHES * max(columns, 3)
    if table.kind in _SETTING_TITLES:
        return WIDTH_INCHES, 2.4
    return WIDTH_INCHES, 0.6 + max(rows, 3) * max(LINE_INCHES, 0.09 * (columns + 1))


def width_on_page(table: ReportTable) -> int:
    """The width in CSS pixels at which a figure's text has its full size."""
    return round(CSS_PIXELS_PER_INCH * _plot_inches(table)[0])


def figure_of(table: ReportTable) -> Figure:
    title, note = fill(table.title, 40), fill(table.note, CHARACTERS_PER_LINE)
    width, height = _plot_inches(table)
    figure = Figure(dpi=2 * CSS_PIXELS_PER_INCH, layout="constrained")
    axes = figure.subplots()
    if table.kind == "figure4":
        _draw_pairs(axes, table.cells)
    elif table.kind in _SETTING_TITLES:
        _draw_curve(axes, table.cells, _SETTING_TITLES[table.kind])
    else:
        _draw_bars(axes, table.cells)
    lines = title.count("\n") + note.count("\n") + 2
    _, series = axes.get_legend_handles_labels()
    if len(series) > 1:
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0, labelspacing=0.2)
        lines += len(series)
    figure.suptitle(title)
    figure.supxlabel(note, x=0.01, ha="left", color="dimgrey")
    figure.set_size_inches(width, height + LINE_INCHES * lines)
    return figure


def draw_figure(table: ReportTable, path: Path) -> None:
    with matplotlib.rc_context(STYLE), atomic(path) as partial:
        figure_of(table).savefig(partial)
