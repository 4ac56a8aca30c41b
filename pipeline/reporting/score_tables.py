"""The paper's tables of accuracy, and the tables behind its figures."""

from collections.abc import Iterator

import pandas as pd

from pipeline.evaluation.scores import MEAN_REGIME
from pipeline.reporting.export import TEXT_COLUMNS, Record, ReportTable, signed_interval
from pipeline.reporting.findings import listed
from pipeline.reporting.quoted import quoted_score
from pipeline.reporting.results import BASELINES, METRIC_TITLES, TaskResults, in_regime, labels_of
from pipeline.storage.tables import records

_ABLATIONS = {
    "selection": ("table2a", "Table 2a: pseudo-label selection"),
    "thresholding": ("table2b", "Table 2b: thresholding"),
    "k": ("figure6", "Figure 6: pseudo-labels for each clip, k"),
    "ratio": ("figure7", "Figure 7: action-only rows for each labelled row"),
    "lambda": ("figure11", "Figure 11: smoothing factor, lambda"),
    "tau": ("figure12", "Figure 12: base threshold, tau"),
}
_NUMBER_COLUMNS = ["rows", "groups", "score", "low", "high", "seed_spread", "quoted"]
_UPPER_BOUND_TITLES = {
    "all_pairs": ", all pairs labelled",
    "source_and_target": ", source and target labelled",
    "target": ", target only",
}


def _text(cell: Record) -> str:
    spread = "" if cell["seed_spread"] is None else f" ±{cell['seed_spread']:.1f}"
    paper = "" if cell["quoted"] is None else f" [paper: {cell['quoted']:.1f}]"
    return f"{cell['score']:.1f}{spread} ({cell['low']:.1f} to {cell['high']:.1f}){paper}"


def _cells(
    task: TaskResults, scores: pd.DataFrame, row: pd.Series, column: pd.Series | str
) -> pd.DataFrame:
    """The cells of a ReportTable, each with the paper's figure if it has a comparable one."""
    cells = records(scores.assign(row=row, column=column))
    for cell in cells:
        cell["quoted"] = None
        if (cell["role"], cell["metric"]) == ("test", task.settings.metric):
            cell["quoted"] = quoted_score(
                task.settings, cell["regime"], cell["method"], cell["part"]
            )
        cell["text"] = _text(cell)
    return pd.DataFrame(cells, columns=[*TEXT_COLUMNS, *_NUMBER_COLUMNS])


def _note(tasks: list[TaskResults], regime: str | None = None) -> str:
    metrics = sorted({METRIC_TITLES[task.settings.metric].lower() for task in tasks})
    labels = f", {labels_of(regime)}" if regime else ""
    return " ".join([f"Accuracy {' or '.join(metrics)}{labels}.", *(task.caveat for task in tasks)])


def _table(task: TaskResults, name: str, title: str, note: str, cells: pd.DataFrame) -> ReportTable:
    return ReportTable(f"{name}_{task.name}", f"{title} ({task.name})", note, cells)


def _with_titles(scores: pd.DataFrame, titles: dict[str, str]) -> pd.DataFrame:
    """The scores of the methods in `titles`, each with its `title`."""
    return scores.assign(title=scores["method"].map(titles).astype("str")).dropna(subset="title")


def _variant_titles(task: TaskResults, setting: str, *others: str) -> dict[str, str]:
    """The titles of the baselines, `others` and outside tables, and of `setting`'s variants."""
    methods = [*BASELINES, *others, *task.outside]
    titles = {method: task.titles[method] for method in methods if method in task.titles}
    return titles | task.values_of(setting)


def _by_part(task: TaskResults, regime: str, kind: str, titles: dict[str, str]) -> pd.DataFrame:
    """Cells with a row for each part of the test set of this `kind`, and a column for a method."""
    scores = _with_titles(in_regime(task.scores, regime), titles)
    is_wanted = scores["part"].str.startswith(f"{kind}/") | (scores["part"] == "all")
    scores = scores[
        is_wanted & (scores["role"] == "test") & (scores["metric"] == task.settings.metric)
    ]
    return _cells(task, scores, scores["part"].str.removeprefix(f"{kind}/"), scores["title"])


def _seen_table(task: TaskResults) -> ReportTable:
    scores = _with_titles(task.test_accuracies, task.titles)
    column = scores["regime"].replace(MEAN_REGIME, "Mean below 100%")
    cells = _cells(task, scores, scores["title"], column)
    title = "Table 3: seen compositions, by labelled fraction"
    return _table(task, "table3", title, _note([task]), cells)


def _unseen_table(name: str, title: str, tasks: list[TaskResults]) -> ReportTable:
    cells = []
    for task in tasks:
        scores = _with_titles(task.test_accuracies, task.titles)
        bounds = [_UPPER_BOUND_TITLES.get(regime, "") for regime in scores["regime"]]
        cells.append(_cells(task, scores, scores["title"].str.cat(bounds), task.name))
    return ReportTable(name, title, _note(tasks), pd.concat(cells, ignore_index=True))


def _difference_cells(pairs: pd.DataFrame, row: pd.Series, others: dict[str, str]) -> pd.DataFrame:
    """Cells with a column for each method in `others`, from rows of DIFFERENCES."""
    pairs = pairs.assign(row=row)[pairs["other"].isin(others)]
    return pairs.assign(
        column=[f"Difference from {others[other]}" for other in pairs["other"]],
        text=[signed_interval(pair) for pair in records(pairs)],
    )[[*TEXT_COLUMNS, "groups", "score", "low", "high"]]


def _varied(task: TaskResults) -> str:
    """The methods under which the streams are compared."""
    return listed(task.runs.loc[task.runs["setting"] == "streams", "title"].unique().tolist())


def _ablation_tables(task: TaskResults) -> Iterator[ReportTable]:
    regime = task.ablation_regime
    note = _note([task], regime)
    for setting, (name, title) in _ABLATIONS.items():
        if task.values_of(setting):
            titles = _variant_titles(task, setting, "supervised")
            scores = _with_titles(in_regime(task.test_accuracies, regime), titles)
            yield _table(task, name, title, note, _cells(task, scores, scores["title"], "Accuracy"))
    if task.values_of("streams"):
        cells = _by_part(task, regime, "antonyms", _variant_titles(task, "streams"))
        title = f"Figure 10: {_varied(task)} by antonym pair and stream"
        yield _table(task, "figure10", title, note, cells)


def _sweep_table(task: TaskResults) -> ReportTable:
    scores = _with_titles(task.accuracies, _variant_titles(task, "sweep", "supervised"))
    scores = scores[scores["regime"] != MEAN_REGIME]
    scores = scores.sort_values("role", ascending=False, kind="stable")  # Validation comes first.
    column = scores["regime"].str.replace("_", " ") + ", " + scores["role"]
    advice = "Choose by validation rows, never by test rows."
    if task.folds:
        advice = "There are no validation rows, so the highest of these scores is partly luck."
    note = f"{advice} {_note([task])}"
    cells = _cells(task, scores, scores["title"], column)
    return _table(task, "sweep", "Sweep of Pseudo-Adverbs", note, cells)


def paper_tables(tasks: list[TaskResults]) -> Iterator[ReportTable]:
    """Tables 2 to 6, the tables behind the figures of the ablations, and any sweep."""
    for task in tasks:
        if task.settings.kind == "seen_compositions":
            yield _seen_table(task)
            note = _note([task], task.main_regime)
            cells = _by_part(task, task.main_regime, "long_tail", task.titles)
            yield _table(task, "table6", "Table 6: the long tail", note, cells)
        yield from _ablation_tables(task)
        if task.values_of("sweep"):
            yield _sweep_table(task)
    for kind, name, title in [
        ("unseen_compositions", "table4_compositions", "Table 4: unseen compositions"),
        ("unseen_domains", "table5_domains", "Table 5: unseen domains"),
    ]:
        if of_kind := [task for task in tasks if task.settings.kind == kind]:
            yield _unseen_table(name, title, of_kind)


def further_tables(task: TaskResults) -> Iterator[ReportTable]:
    """Every metric, every paired difference, every adverb and any comparison of streams."""

    def method_and_regime(table: pd.DataFrame) -> pd.Series:
        return table["title"] + " (" + table["regime"].str.replace("_", " ") + ")"

    scores = _with_titles(task.scores.query("role == 'test' and part == 'all'"), task.titles)
    cells = _cells(task, scores, method_and_regime(scores), scores["metric"].map(METRIC_TITLES))
    yield _table(task, "metrics", "All metrics", task.caveat, cells)

    pairs = _with_titles(task.differences, task.titles)
    cells = _difference_cells(pairs, method_and_regime(pairs), task.titles)
    yield _table(task, "differences", "Paired differences", _note([task]), cells)

    cells = _by_part(task, task.main_regime, "adverb", task.titles)
    yield _table(task, "adverbs", "By adverb", _note([task], task.main_regime), cells)

    if task.values_of("streams"):
        regime = task.ablation_regime
        with_all_streams = [name.partition(".")[0] for name in task.values_of("streams")]
        titles = _variant_titles(task, "streams", *with_all_streams)
        scores = _with_titles(in_regime(task.test_accuracies, regime), titles)
        accuracies = _cells(task, scores, scores["title"], "Accuracy")
        pairs = _with_titles(in_regime(task.differences, regime), titles)
        gains = _difference_cells(pairs, pairs["title"], task.values_of("streams"))
        cells = pd.concat([accuracies, gains], ignore_index=True)
        note = f"A method's name alone stands for all streams. {_note([task], regime)}"
        yield _table(task, "streams", f"{_varied(task)} by stream", note, cells)
