"""The paper's figures, as PNG files. The numbers behind each are among the tables."""

from collections.abc import Iterator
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
from pipeline.reporting.results import TaskResults
from pipeline.storage.files import atomic

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A dollar sign in a user's word must not start a formula.
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_AXIS_TITLES = {"score": "Accuracy (%)", "count": "Count", "threshold": "Threshold"}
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

    labels = adverbs.merge(task.in_main_regime(task.pseudo_labels))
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
    counts = cells.pivot(index="row", columns="column", values="count").loc[adverbs, actions]
    image = axes.imshow(counts.to_numpy(float), norm=LogNorm(), aspect="auto")
    axes.set_xticks(range(len(actions)), actions, rotation=90)
    axes.set_yticks(range(len(adverbs)), adverbs)
    axes.figure.colorbar(
        image, label="Rows", format="%g", ticks=[1, 3, 10, 30, 100, 300, 1000]
    ).minorticks_off()


def _draw_bars(axes: Axes, cells: pd.DataFrame) -> None:
    labels = list(cells["row"].unique())
    series = cells.groupby("column", sort=False)
    height = next(column for column in _AXIS_TITLES if column in cells)
    width = 0.8 / len(series)
    for number, (name, bars) in enumerate(series):
        x = np.array([labels.index(row) for row in bars["row"]]) - 0.4 + (number + 0.5) * width
        axes.bar(x, bars[height], width, label=name)
        if "score" in bars:
            axes.vlines(x, bars["low"], bars["high"], "black", linewidth=0.7)
    axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right")
    axes.set_ylabel(_AXIS_TITLES[height])
    axes.legend(ncols=len(series), loc="lower center", bbox_to_anchor=(0.5, 1))


def _draw_curve(axes: Axes, cells: pd.DataFrame) -> None:
    """A row is a value of the ablated setting, or else a baseline."""
    cells = cells.assign(value=pd.to_numeric(cells["row"], errors="coerce"))
    curve = cells.dropna(subset="value").sort_values("value")
    axes.plot(curve["value"], curve["score"], marker="o", label="Pseudo-Adverbs")
    axes.fill_between(curve["value"], curve["low"], curve["high"], alpha=0.15, linewidth=0)
    baselines = cells[cells["value"].isna()]
    for title, score, dashes in zip(
        baselines["row"], baselines["score"], (":", "--"), strict=False
    ):
        axes.axhline(score, color="grey", linestyle=dashes, label=title)
    axes.set_ylabel("Accuracy (%)")
    axes.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))


def draw_figure(table: ReportTable, path: Path) -> None:
    rows = table.cells["row"].nunique()
    columns = table.cells["column"].nunique()
    kind = table.name.partition("_")[0]
    if kind == "figure4":
        draw = _draw_pairs
        inches = (max(6, 0.13 * columns), 2 + 0.13 * rows)
    else:
        draw = _draw_bars if kind in ("figure", "figure5", "figure10") else _draw_curve
        inches = (max(6, 0.1 * rows * (columns + 0.5)), 3.6)
    with matplotlib.rc_context(_STYLE), atomic(path) as partial:
        figure = Figure(inches, dpi=120, layout="constrained")
        draw(figure.subplots(), table.cells)
        figure.suptitle(table.title)
        figure.supxlabel(fill(table.note, 110), fontsize=7, color="dimgrey")
        figure.savefig(partial)
