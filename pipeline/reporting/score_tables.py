"""The paper's tables of accuracy, and those behind its figures."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from pipeline.evaluation.scores import BLIND, MEAN_REGIME
from pipeline.reporting.export import ReportTable, signed_interval
from pipeline.reporting.findings import METRIC_TITLES, TaskFindings
from pipeline.reporting.quoted import quoted_score

ABLATIONS = {
    "selection": ("table2a", "Table 2a: pseudo-label selection"),
    "thresholding": ("table2b", "Table 2b: thresholding"),
    "k": ("figure6", "Figure 6: pseudo-labels for each clip, k"),
    "ratio": ("figure7", "Figure 7: action-only rows for each labelled row"),
    "lambda": ("figure11", "Figure 11: smoothing factor, lambda"),
    "tau": ("figure12", "Figure 12: base threshold, tau"),
}
_NUMBERS = ["rows", "groups", "score", "low", "high", "seed_spread", "quoted"]
_BOUND_TITLES = {
    "all_pairs": "all pairs labelled",
    "source_and_target": "source and target labelled",
    "target": "target only",
}


def _text(cell: dict[str, Any]) -> str:
    spread = "" if cell["seed_spread"] is None else f" ±{cell['seed_spread']:.1f}"
    paper = "" if cell["quoted"] is None else f" [paper: {cell['quoted']:.1f}]"
    return f"{cell['score']:.1f}{spread} ({cell['low']:.1f} to {cell['high']:.1f}){paper}"


def _cells(task: TaskFindings, scores: pl.DataFrame, row: pl.Expr, column: pl.Expr) -> pl.DataFrame:
    cells = scores.with_columns(row=row, column=column).to_dicts()
    for cell in cells:
        is_comparable = (cell["role"], cell["metric"]) == ("test", task.settings.metric)
        key = cell["regime"], cell["method"], cell["part"]
        cell["quoted"] = quoted_score(task.settings, *key) if is_comparable else None
        cell["text"] = _text(cell)
    schema = dict.fromkeys(["row", "column", "text"], pl.String) | dict.fromkeys(
        _NUMBERS, pl.Float64
    )
    return pl.DataFrame(cells, schema).cast({"rows": pl.Int64, "groups": pl.Int64})


def _note(tasks: list[TaskFindings], regime: str | None = None) -> str:
    metrics = sorted({METRIC_TITLES[task.settings.metric].lower() for task in tasks})
    labels = f", labels: {regime.replace('_', ' ')}" if regime else ""
    return " ".join([f"Accuracy {' or '.join(metrics)}{labels}.", *(task.caveat for task in tasks)])


def _of_methods(task: TaskFindings, scores: pl.DataFrame) -> pl.DataFrame:
    """Without the ablations, and with each method's `title`."""
    return task.without_ablations(scores).with_columns(title=pl.col("method").replace(task.titles))


def _seen_table(task: TaskFindings) -> ReportTable:
    column = pl.col("regime").replace(MEAN_REGIME, "Mean below 100%")
    scores = _of_methods(task, task.headline()).sort(
        pl.col("method").replace_strict(list(task.titles), range(len(task.titles))),
        maintain_order=True,
    )
    by_regime = [scores.filter(regime=regime) for regime in [*task.settings.regimes, MEAN_REGIME]]
    cells = _cells(task, pl.concat(by_regime), pl.col("title"), column)
    title = f"Table 3: seen compositions, by labelled fraction ({task.name})"
    return ReportTable(f"table3_{task.name}", title, _note([task]), cells)


def _transfer_table(name: str, title: str, tasks: list[TaskFindings]) -> ReportTable:
    bound = pl.col("regime").replace_strict(_BOUND_TITLES, default=None)
    row = pl.concat_str("title", bound, separator=", ", ignore_nulls=True)
    cells = [_cells(t, _of_methods(t, t.headline()), row, pl.lit(t.name)) for t in tasks]
    return ReportTable(name, title, _note(tasks), pl.concat(cells))


def _by_part(task: TaskFindings, kind: str) -> pl.DataFrame:
    scores = task.scores.filter(regime=task.main_regime, role="test", metric=task.settings.metric)
    chosen = scores.filter(pl.col("part").str.starts_with(f"{kind}/") | (pl.col("part") == "all"))
    return chosen.with_columns(label=pl.col("part").str.strip_prefix(f"{kind}/"))


def _part_table(task: TaskFindings, kind: str, name: str, title: str) -> ReportTable:
    cells = _cells(task, _of_methods(task, _by_part(task, kind)), pl.col("label"), pl.col("title"))
    note = _note([task], task.main_regime)
    return ReportTable(f"{name}_{task.name}", f"{title} ({task.name})", note, cells)


def _with_variants(task: TaskFindings, scores: pl.DataFrame, setting: str) -> pl.DataFrame:
    """The ablations of one setting, after the baselines, with each one's `title`."""
    values = task.values_of(setting)
    titles = {name: task.titles[name] for name in (BLIND, "supervised") if name in task.titles}
    return scores.filter(pl.col("method").is_in([*titles, *values])).with_columns(
        title=pl.col("method").replace(titles | values)
    )


def _ablation_tables(task: TaskFindings) -> Iterator[ReportTable]:
    note = _note([task], task.main_regime)
    for setting, (name, title) in ABLATIONS.items():
        if setting in task.runs["setting"]:
            scores = _with_variants(task, task.headline(regime=task.main_regime), setting)
            cells = _cells(task, scores, pl.col("title"), pl.lit("Accuracy"))
            yield ReportTable(f"{name}_{task.name}", f"{title} ({task.name})", note, cells)
    if "streams" in task.runs["setting"]:
        scores = _with_variants(task, _by_part(task, "antonyms"), "streams")
        cells = _cells(
            task, scores.filter(pl.col("method") != "supervised"), pl.col("label"), pl.col("title")
        )
        title = f"Figure 10: Pseudo-Adverbs by antonym pair and stream ({task.name})"
        yield ReportTable(f"figure10_{task.name}", title, note, cells)


def sweep_tables(tasks: list[TaskFindings]) -> Iterator[ReportTable]:
    for task in (task for task in tasks if task.values_of("sweep")):
        scores = task.scores.filter(
            pl.col("regime") != MEAN_REGIME, metric=task.settings.metric, part="all"
        )
        scores = _with_variants(
            task, scores.sort("role", descending=True, maintain_order=True), "sweep"
        )
        column = pl.format("{}, {}", pl.col("regime").str.replace_all("_", " "), "role")
        note = f"Choose by validation rows, never by test rows. {_note([task])}"
        cells = _cells(task, scores, pl.col("title"), column)
        yield ReportTable(
            f"sweep_{task.name}", f"Sweep of Pseudo-Adverbs ({task.name})", note, cells
        )


def paper_tables(tasks: list[TaskFindings]) -> Iterator[ReportTable]:
    def of_kind(kind: str) -> list[TaskFindings]:
        return [task for task in tasks if task.settings.kind == kind]

    yield from map(_seen_table, of_kind("seen_compositions"))
    if compositions := of_kind("unseen_compositions"):
        yield _transfer_table("table4_compositions", "Table 4: unseen compositions", compositions)
    if domains := of_kind("unseen_domains"):
        yield _transfer_table("table5_domains", "Table 5: unseen domains", domains)
    for task in of_kind("seen_compositions"):
        yield _part_table(task, "long_tail", "table6", "Table 6: the long tail")
    for task in tasks:
        yield from _ablation_tables(task)


def further_tables(task: TaskFindings) -> list[ReportTable]:
    """Every metric, every paired difference and every adverb."""
    scores = _of_methods(task, task.scores.filter(role="test", part="all"))
    row = pl.format("{} ({})", "title", pl.col("regime").str.replace_all("_", " "))
    metrics = _cells(task, scores, row, pl.col("metric").replace(METRIC_TITLES))

    differences = _of_methods(task, task.differences).filter(
        pl.col("other").is_in(list(task.titles))
    )
    texts = [signed_interval(*interval) for interval in differences["score", "low", "high"].rows()]
    paired = differences.select(
        row.alias("row"),
        ("Less " + pl.col("other").replace(task.titles)).alias("column"),
        pl.Series("text", texts, pl.String),
        *["groups", "score", "low", "high"],
    )
    return [
        ReportTable(f"metrics_{task.name}", f"All metrics ({task.name})", task.caveat, metrics),
        ReportTable(
            f"differences_{task.name}", f"Paired differences ({task.name})", _note([task]), paired
        ),
        _part_table(task, "adverb", "adverbs", "By adverb"),
    ]
