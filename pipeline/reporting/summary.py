"""reports/summary.md: the results, the paper's tables and figures, and the counts of rows."""

from collections.abc import Iterator

from pipeline.evaluation.blind import BLIND
from pipeline.reporting.export import ReportTable, escape, interval, markdown_table, signed_interval
from pipeline.reporting.findings import (
    TASK_TITLES,
    accuracy_name,
    conditions,
    saved_sentence,
    statements,
)
from pipeline.reporting.report import Report
from pipeline.reporting.results import TaskResults


def _headline_table(report: Report) -> str:
    rows = [
        [
            f"{line.name} ({line.conditions})",
            line.method,
            f"{interval(line.score)}, {line.metric}",
            ", ".join(f"{title} {score:.1f}" for title, score in line.baselines.items()),
            line.verdict,
        ]
        for line in report.headlines
    ]
    return markdown_table(["Task", "Method", "Score (%)", "Baselines", "Verdict"], rows)


def _score_table(task: TaskResults, regime: str) -> str:
    gains = task.gains(regime)

    def gain(method: str, other: str) -> str:
        if method == BLIND or (method, other) not in gains:
            return ""
        return signed_interval(gains[method, other])

    def number(value: float | None) -> str:
        return "" if value is None else f"{value:.1f}"

    rows = [
        {
            "Method": task.titles[row["method"]],
            accuracy_name(task).capitalize(): interval(row),
            "Difference from video-blind": gain(row["method"], BLIND),
            "Difference from supervised": gain(row["method"], "supervised"),
            "SD over seeds": number(row["seed_spread"]),
            "Shuffled": number(row["shuffled"]),
        }
        for row in task.ranking(regime).values()
    ]
    return markdown_table(list(rows[0]), [list(row.values()) for row in rows])


def _task_section(task: TaskResults) -> Iterator[str]:
    yield f"### {TASK_TITLES[task.settings.kind]}: `{task.name}`"
    datasets = escape(", ".join(task.settings.datasets))
    yield f"From {datasets}. **{escape(task.caveat)}**"
    for regime in task.shown_regimes:
        findings = escape(" ".join(statements(task, regime)))
        yield f"**{conditions(task, regime).capitalize()}.** {findings}"
        yield _score_table(task, regime)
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
        f"**{escape(saved_sentence(report.saved_task))}** {report.score_guide}",
        _headline_table(report),
        escape(report.caveat),
        "## By task",
        f"{report.reading_guide} *Shuffled* is the same model, given another clip's features.",
        *(part for task in report.saved_first for part in _task_section(task)),
        *(task.markdown() for task in report.zero_shot),
        "## The paper's tables and figures",
        "`dvc repro` also writes each one to `tables/` as Markdown, CSV and LaTeX, with these:",
        "\n".join(f"- {escape(t.title)}: `{t.name}`" for t in report.further_tables),
        *map(_table_or_figure, report.paper_tables),
        "## Data kept and dropped",
        report.funnel_table.markdown(),
        report.split_note,
        markdown_table(*report.split_grid),
        "These are the same reasons for each dataset. Here a clip counts once.",
        *(markdown_table(*grid) for grid in report.account_grids()),
        *report.clip_notes(),
    ]
    return "\n\n".join(parts) + "\n"
