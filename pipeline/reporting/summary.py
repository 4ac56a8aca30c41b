"""reports/summary.md: the results, the paper's tables and figures, then where the data went."""

from collections.abc import Iterator

import polars as pl

from pipeline.evaluation.audit import overlaps
from pipeline.evaluation.scores import BLIND
from pipeline.reporting.export import Exhibit, escape, markdown_table, signed_interval
from pipeline.reporting.findings import METRIC_TITLES, TaskFindings
from pipeline.tables import SLOWEST_TRUSTED_RATE, account, kept, too_slow

TASK_TITLES = {
    "seen_compositions": "Seen compositions",
    "unseen_compositions": "Unseen compositions",
    "unseen_domains": "Unseen domains",
}
ACCOUNT_TITLES = {"captions": "Captions", "pairs": "Verb-adverb pairs", "clips": "Clips"}


def _score_table(task: TaskFindings) -> str:
    def gain(method: str, other: str) -> str:
        found = task.differences.filter(regime=task.main_regime, method=method, other=other)
        return "".join(
            signed_interval(*interval) for interval in found["score", "low", "high"].rows()
        )

    rows = [
        [
            task.titles[row["method"]],
            f"{row['score']:.1f} ({row['low']:.1f} to {row['high']:.1f})",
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


def _split_table(tasks: list[TaskFindings]) -> str:
    roles = ["labelled", "action_only", "validation", "test"]
    rows = []
    for task in tasks:
        for regime in task.settings.regimes:
            split, counts = task.split.filter(regime=regime), task.rows_by_role(regime)
            shares = overlaps(kept(split))
            reasons = list(account(split).items())[1:-1]
            rows.append(
                [
                    f"{task.name} ({regime.replace('_', ' ')})",
                    *(f"{counts.get(role, 0):,}" for role in roles),
                    *(f"{share:.1f}" for share in shares.values()),
                    ", ".join(f"{reason} {count:,}" for reason, count in reasons),
                ]
            )
    header = ["Split", "Labelled", "Action-only", "Validation", "Test", "Pair labelled"]
    header += ["Clip labelled", "Clip action-only", "Video in training", "Dropped"]
    return markdown_table(header, rows)


def _account_table(title: str, rows: pl.DataFrame) -> str:
    parts = {
        str(name): account(part) for (name,), part in rows.group_by("dataset", maintain_order=True)
    }
    lines = ([key, *(f"{part.get(key, 0):,}" for part in parts.values())] for key in account(rows))
    return markdown_table([title, *parts], lines)


def _place_in_paper(exhibit: Exhibit) -> tuple[bool, int]:
    return exhibit.is_figure, int("".join(filter(str.isdigit, exhibit.name.partition("_")[0])) or 0)


def _show(exhibit: Exhibit) -> str:
    if not exhibit.is_figure:
        return exhibit.markdown()
    image = f"![{escape(exhibit.title)}](figures/{exhibit.name}.png)"
    return f"{image}\n\n[Its numbers](tables/{exhibit.name}.md)"


def summarise(
    tasks: list[TaskFindings],
    exhibits: list[Exhibit],
    further: list[Exhibit],
    accounts: dict[str, pl.DataFrame],
    confidence: float,
) -> str:
    parts = [
        "# Results",
        "Scores are the percentage of test rows on which the labelled adverb beats its antonym, "
        f"averaged over seeds; chance is 50. Round brackets hold {confidence:.0%} intervals from "
        "resampling source videos, and ± is the standard deviation over seeds. *Video-blind* "
        "guesses from label counts alone. *Shuffled* is the same trained model, given another "
        "clip's features. Any figure marked *paper* is quoted from Doughty and Snoek (2022).",
        "## By task",
        *(part for task in tasks for part in _task_section(task)),
        "## The paper's tables and figures",
        "Each is also in `tables/`, as Markdown, CSV and LaTeX. So are these:",
        "\n".join(f"- [{escape(e.title)}](tables/{e.name}.md)" for e in further),
        *map(_show, sorted(exhibits, key=_place_in_paper)),
        "## Where the data went",
        "The rows of each split, and the percentage of its test rows that training has met.",
        _split_table(tasks),
        "Below, each line between *read* and *kept* is a reason for a drop.",
        *(_account_table(ACCOUNT_TITLES[name], rows) for name, rows in accounts.items()),
    ]
    if slow := too_slow(accounts["clips"]):
        parts.append(
            f"{slow:,} clips have under {SLOWEST_TRUSTED_RATE} frames a second, too few to trust "
            "their motion. They are kept; `data/features/status.parquet` has each `frame_rate`."
        )
    if trimmed := kept(accounts["clips"])["detail"].is_not_null().sum():
        parts.append(
            f"{trimmed:,} clips had streams of unequal length, and were cut to the shortest."
        )
    return "\n\n".join(parts) + "\n"
