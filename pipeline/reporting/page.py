"""reports/index.html, which opens from disk and loads nothing from the web."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from pipeline.evaluation.scores import BLIND
from pipeline.reporting.export import interval
from pipeline.reporting.findings import METRIC_TITLES, TaskFindings
from pipeline.reporting.gallery import Gallery
from pipeline.reporting.quoted import quoted_score
from pipeline.reporting.report import READING_GUIDE, TASK_TITLES, Report
from pipeline.reporting.statements import statements


def _chart(task: TaskFindings) -> dict[str, object]:
    """Each method's interval, as percentages of an axis that holds them all."""
    scores = task.without_ablations(task.headline(regime=task.main_regime))
    rows = scores.sort("score", descending=True, maintain_order=True).to_dicts()
    least = 10 * (min(50, *scores["low"]) // 10)
    for row in rows:
        row["title"], row["text"] = (
            task.titles[row["method"]],
            interval(row["score"], row["low"], row["high"]),
        )
        row["quoted"] = quoted_score(task.settings, task.main_regime, row["method"], "all")
        row["at"] = [100 * (row[key] - least) / (100 - least) for key in ("low", "score", "high")]
    blind = next(row["at"][1] for row in rows if row["method"] == BLIND)
    return {"rows": rows, "least": least, "blind": blind}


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
        guide=READING_GUIDE.format(report.confidence).replace("*", ""),
        chart=_chart,
        statements=statements,
        task_titles=TASK_TITLES,
        metric_titles=METRIC_TITLES,
    )
