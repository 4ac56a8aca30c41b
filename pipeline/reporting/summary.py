"""reports/summary.md: the results, the paper's tables and figures, and the counts of rows."""

from collections.abc import Iterator

from pipeline.evaluation.blind import BLIND
from pipeline.reporting.export import ReportTable, escape, interval, markdown_table, signed_interval
from pipeline.reporting.report import TASK_TITLES, Report
from pipeline.reporting.results import METRIC_TITLES, TaskResults


def _score_table(task: TaskResults) -> str:
    def gain(method: str, other: str) -> str:
        if method == BLIND or (method, other) not in task.gains:
            return ""
        return signed_interval(task.gains[method, other])

    def number(value: float | None) -> str:
        return "" if value is None else f"{value:.1f}"

    rows = [
        {
            "Method": task.titles[row["method"]],
            METRIC_TITLES[task.settings.metric]: interval(row),
            "Difference from video-blind": gain(row["method"], BLIND),
            "Difference from supervised": gain(row["method"], "supervised"),
            "SD over seeds": number(row["seed_spread"]),
            "Shuffled": number(row["shuffled"]),
        }
        for row in task.headline
    ]
    return markdown_table(list(rows[0]), [list(row.values()) for row in rows])


def _task_section(task: TaskResults) -> Iterator[str]:
    yield f"### {TASK_TITLES[task.settings.kind]}: `{task.name}`"
    datasets = escape(", ".join(task.settings.datasets))
    regime = task.main_regime.replace("_", " ")
    yield f"From {datasets}; labels: {regime}. **{escape(task.caveat)}**"
    yield _score_table(task)
    notes = task.runs.loc[task.runs["setting"].isna(), ["title", "note"]]
    for title, note in notes.dropna().drop_duplicates().to_numpy():
        yield escape(f"{title}: {note}")


def _table_or_figure(table: ReportTable) -> str:
    if not table.is_figure:
        return table.markdown()
    image = f"![{escape(table.title)}](figures/{table.name}.png)"
    return f"{image}\n\nIts data is in `tables/{table.name}.md`."


def summarise(report: Report) -> str:
    parts = [
        "# Results",
        f"{report.reading_guide} *Shuffled* is the same model, given another clip's features.",
        "## By task",
        *(part for task in report.tasks for part in _task_section(task)),
        *(task.markdown() for task in report.zero_shot),
        "## The paper's tables and figures",
        "`dvc repro` also writes each one to `tables/` as Markdown, CSV and LaTeX, with these:",
        "\n".join(f"- {escape(t.title)}: `{t.name}`" for t in report.further_tables),
        *map(_table_or_figure, report.paper_tables),
        "## Data kept and dropped",
        "The rows of each split, and the percentage of its test rows that overlap with training.",
        markdown_table(*report.split_grid),
        "Below, each line between *read* and *kept* is a reason why rows were dropped.",
        *(markdown_table(*grid) for grid in report.account_grids()),
        *report.clip_notes(),
    ]
    return "\n\n".join(parts) + "\n"
