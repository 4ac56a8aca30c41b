"""reports/index.html, which opens from disk and loads nothing from the web."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from pipeline.evaluation.blind import BLIND
from pipeline.reporting.export import interval
from pipeline.reporting.gallery import Gallery
from pipeline.reporting.quoted import quoted_score
from pipeline.reporting.report import TASK_TITLES, Report
from pipeline.reporting.results import METRIC_TITLES, TaskResults


def _chart(task: TaskResults) -> dict[str, object]:
    """Each method's interval. Positions are percentages of an axis that ends at a score of 100."""
    axis_start = 10 * (min(50, *(row["low"] for row in task.headline)) // 10)

    def position(score: float) -> float:
        return 100 * (score - axis_start) / (100 - axis_start)

    rows = [
        {
            "title": task.titles[row["method"]],
            "is_blind": row["method"] == BLIND,
            "text": interval(row),
            "quoted": quoted_score(task.settings, task.main_regime, row["method"], "all"),
            **{key: position(row[key]) for key in ("low", "score", "high")},
        }
        for row in task.ranking
    ]
    blind = next(row["score"] for row in rows if row["is_blind"])
    return {"rows": rows, "axis_start": axis_start, "blind": blind}


def render_page(report: Report, gallery: Gallery) -> str:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("index.html").render(
        report=report,
        gallery=gallery,
        chart=_chart,
        task_titles=TASK_TITLES,
        metric_titles=METRIC_TITLES,
    )
