"""The paper's figures, as PNG files. The numbers behind each are among the tables."""

from collections.abc import Iterator
from pathlib import Path
from textwrap import fill
from typing import Any

import matplotlib
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from pipeline.reporting.export import ReportTable
from pipeline.reporting.findings import TaskFindings
from pipeline.storage.files import atomic

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A dollar in a user's word is a dollar.
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_AXIS_TITLES = {"score": "Accuracy (%)", "count": "Count", "threshold": "Threshold"}
# Figure 5 sets the method beside these variants of it.
_PSEUDO_LABEL_SERIES = {
    "pseudo_adverbs.k=1": "One label a clip",
    "pseudo_adverbs.thresholding=none": "No threshold",
    "pseudo_adverbs.thresholding=fixed": "Fixed threshold",
    "pseudo_adverbs": "Pseudo-Adverbs",
}


def _counts(name: str, title: str, note: str, cells: pl.DataFrame) -> ReportTable:
    texts = pl.col("count").round().cast(pl.Int64).cast(pl.String)
    return ReportTable(
        name, title, note, cells.select("row", "column", texts.alias("text"), "count")
    )


def distributions(task: TaskFindings) -> Iterator[ReportTable]:
    """Figures 4 and 5, the long tail and the thresholds, commonest first."""
    rows = task.annotations.sort(-pl.len().over("adverb").cast(pl.Int64), "adverb")
    pairs = rows.group_by(row="adverb", column="action", maintain_order=True).len("count")
    title = f"Figure 4: rows for each action and adverb ({task.name})"
    yield _counts(f"figure4_{task.name}", title, task.caveat, pairs)
    tail = rows.group_by(row="adverb", maintain_order=True).len("count")
    title = f"The long tail: rows for each adverb ({task.name})"
    yield _counts(
        f"figure_tail_{task.name}", title, task.caveat, tail.with_columns(column=pl.lit("Rows"))
    )

    last = task.pseudo_labels.filter(regime=task.main_regime, method="pseudo_adverbs")
    if last.height:
        cells = tail.join(last, left_on="row", right_on="adverb", maintain_order="left").select(
            "row", "threshold", column=pl.lit("Pseudo-Adverbs"), text=pl.col("threshold").cast(str)
        )
        title = f"Thresholds in the last epoch, commonest adverb first ({task.name})"
        yield ReportTable(f"figure_thresholds_{task.name}", title, task.caveat, cells)

    labels = task.pseudo_labels.filter(regime=task.main_regime).select(
        row="adverb",
        column=pl.col("method").replace_strict(_PSEUDO_LABEL_SERIES, default=None),
        count="accepted",
    )
    by_frequency = pairs.select("row").unique(maintain_order=True)
    labels = by_frequency.join(labels.drop_nulls(), "row", maintain_order="left_right")
    if labels.height:
        title = f"Figure 5: pseudo-labels accepted in the last epoch ({task.name})"
        yield _counts(f"figure5_{task.name}", title, task.caveat, labels)


def _draw_pairs(axes: Axes, cells: pl.DataFrame) -> None:
    adverbs = cells["row"].unique(maintain_order=True).to_list()
    totals = cells.group_by("column").agg(pl.sum("count"))
    actions = totals.sort("count", "column", descending=[True, False])["column"].to_list()
    counts = np.full((len(adverbs), len(actions)), np.nan)
    for adverb, action, count in cells["row", "column", "count"].rows():
        counts[adverbs.index(adverb), actions.index(action)] = count
    image = axes.imshow(counts, norm=LogNorm(), aspect="auto")
    axes.set_xticks(range(len(actions)), actions, rotation=90)
    axes.set_yticks(range(len(adverbs)), adverbs)
    axes.figure.colorbar(
        image, label="Rows", format="%g", ticks=[1, 3, 10, 30, 100, 300, 1000]
    ).minorticks_off()


def _draw_bars(axes: Axes, cells: pl.DataFrame) -> None:
    labels = cells["row"].unique(maintain_order=True).to_list()
    series = cells.partition_by("column")
    height = next(column for column in _AXIS_TITLES if column in cells)
    width = 0.8 / len(series)
    for number, bars in enumerate(series):
        x = np.array([labels.index(row) for row in bars["row"]]) - 0.4 + (number + 0.5) * width
        axes.bar(x, bars[height], width, label=bars["column"][0])
        if "score" in bars:
            axes.vlines(x, bars["low"], bars["high"], "black", linewidth=0.7)
    axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right")
    axes.set_ylabel(_AXIS_TITLES[height])
    axes.legend(ncols=len(series), loc="lower center", bbox_to_anchor=(0.5, 1))


def _draw_curve(axes: Axes, cells: pl.DataFrame) -> None:
    cells = cells.with_columns(value=pl.col("row").cast(pl.Float64, strict=False))
    curve = cells.drop_nulls("value").sort("value")
    axes.plot(curve["value"], curve["score"], marker="o", label="Pseudo-Adverbs")
    axes.fill_between(curve["value"], curve["low"], curve["high"], alpha=0.15, linewidth=0)
    baselines = cells.filter(pl.col("value").is_null())["row", "score"].rows()
    for (title, score), dashes in zip(baselines, (":", "--"), strict=False):
        axes.axhline(score, color="grey", linestyle=dashes, label=title)
    axes.set_ylabel("Accuracy (%)")
    axes.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))


def draw_figure(exhibit: ReportTable, path: Path) -> None:
    kind = exhibit.name.partition("_")[0]
    bars = dict.fromkeys(["figure", "figure5", "figure10"], _draw_bars)
    draw = (bars | {"figure4": _draw_pairs}).get(kind, _draw_curve)
    rows, columns = (exhibit.cells[axis].n_unique() for axis in ("row", "column"))
    inches = (
        (max(6, 0.13 * columns), 2 + 0.13 * rows)
        if draw is _draw_pairs
        else (max(6, 0.1 * rows * (columns + 0.5)), 3.6)
    )
    with matplotlib.rc_context(_STYLE), atomic(path) as partial:
        figure = Figure(inches, dpi=120, layout="constrained")
        draw(figure.subplots(), exhibit.cells)
        figure.suptitle(exhibit.title)
        figure.supxlabel(fill(exhibit.note, 110), fontsize=7, color="dimgrey")
        figure.savefig(partial)
