"""reports/summary.md: the results, the paper's tables and figures, then where the data went."""

from collections.abc import Iterator

import polars as pl

from pipeline.evaluation.scores import BLIND
from pipeline.reporting.export import ReportTable, escape, interval, markdown_table, signed_interval
from pipeline.reporting.findings import METRIC_TITLES, TaskFindings
from pipeline.reporting.report import READING_GUIDE, TASK_TITLES, Report


def _score_table(task: TaskFindings) -> str:
    def gain(method: str, other: str) -> str:
        found = task.differences.filter(regime=task.main_regime, method=method, other=other)
        return "".join(signed_interval(*bounds) for bounds in found["score", "low", "high"].rows())

    rows = [
        [
            task.titles[row["method"]],
            interval(row["score"], row["low"], row["high"]),
            gain(row["method"], BLIND),
            "" if row["method"] == BLIND else gain(row["method"], "supervised"),
            *(
                None if row[key] is None else f"{row[key]:.1f}"
                for key in ("seed_spread", "shuffled")
            ),
        ]
        for row in task.without_ablations(task.headline(regime=task.main_regime)).to_dicts()
    ]
    metric = METRIC_TITLES[task.settings.metric]
    header = ["Method", metric, "Gain on blind", "Gain on supervised", "Seed s.d.", "Shuffled"]
    return markdown_table(header, rows)


def _task_section(task: TaskFindings) -> Iterator[str]:
    yield f"### {TASK_TITLES[task.settings.kind]}: `{task.name}`"
    datasets, regime = ", ".join(task.settings.datasets), task.main_regime.replace("_", " ")
    yield f"From {escape(datasets)}; labels: {regime}. **{escape(task.caveat)}**"
    yield _score_table(task)
    notes = task.runs.filter(pl.col("setting").is_null()).drop_nulls("note")
    for title, note in notes["title", "note"].unique(maintain_order=True).rows():
        yield f"{title}: {escape(note)}"


def _show(exhibit: ReportTable) -> str:
    if not exhibit.is_figure:
        return exhibit.markdown()
    image = f"![{escape(exhibit.title)}](figures/{exhibit.name}.png)"
    return f"{image}\n\n[Its numbers](tables/{exhibit.name}.md)"


def summarise(report: Report) -> str:
    parts = [
        "# Results",
        READING_GUIDE.format(report.confidence)
        + " *Shuffled* is the same trained model, given another clip's features.",
        "## By task",
        *(part for task in report.tasks for part in _task_section(task)),
        *(found.markdown() for found in report.zero_shot),
        "## The paper's tables and figures",
        "Each is also in `tables/`, as Markdown, CSV and LaTeX. So are these:",
        "\n".join(f"- [{escape(e.title)}](tables/{e.name}.md)" for e in report.further),
        *map(_show, report.exhibits),
        "## Where the data went",
        "The rows of each split, and the percentage of its test rows that training has met.",
        markdown_table(*report.split_grid()),
        "Below, each line between *read* and *kept* is a reason for a drop.",
        *(markdown_table(*grid) for grid in report.account_grids()),
        *report.clip_notes(),
    ]
    return "\n\n".join(parts) + "\n"
