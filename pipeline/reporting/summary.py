"""reports/summary.md: the results, then where the data went."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from pipeline.reporting.findings import TaskFindings
from pipeline.reporting.markdown import escape, table
from pipeline.tables import account

TASK_TITLES = {
    "seen_compositions": "Seen compositions",
    "unseen_compositions": "Unseen compositions",
    "unseen_domains": "Unseen domains",
}
ACCOUNT_TITLES = {
    "captions": "Captions",
    "pairs": "Verb-adverb pairs mined from them",
    "clips": "Clips that the pairs name",
}


def _with_interval(row: dict[str, Any]) -> str:
    return f"{row['score']:.1f} ({row['low']:.1f} to {row['high']:.1f})"


def _score_table(task: TaskFindings, regime: str) -> str:
    def cells(method: str) -> list[str]:
        scores = task.scores.filter(regime=regime, method=method, role="test")
        row, over_clips = (
            scores.filter(metric=metric).row(0, named=True)
            for metric in ("over_adverbs", "over_clips")
        )
        trained = [
            f"{row['gain']:+.1f} ({row['gain_low']:+.1f} to {row['gain_high']:+.1f})",
            "" if row["seed_spread"] is None else f"{row['seed_spread']:.1f}",
            f"{row['shuffled']:.1f}",
        ]
        return [
            task.titles[method],
            _with_interval(row),
            *(["", "", ""] if method == "blind" else trained),
            _with_interval(over_clips),
        ]

    header = ["Method", "Over adverbs", "Gain on blind", "Seed s.d.", "Shuffled", "Over clips"]
    return table(header, map(cells, task.titles))


def _adverb_table(task: TaskFindings, regime: str) -> str:
    scores = task.adverb_scores.filter(regime=regime).with_columns(pl.col("score").round(1))
    wide = scores.pivot("method", index=["adverb", "rows"], values="score")
    wide = wide.sort("rows", "adverb", descending=[True, False])
    return table(["Adverb", "Test rows", *(task.titles[m] for m in wide.columns[2:])], wide.rows())


def _task_section(task: TaskFindings) -> Iterator[str]:
    yield f"## {TASK_TITLES[task.settings.kind]}: `{task.name}`"
    rendered = "**These clips are rendered, so the scores say nothing of real footage.** "
    yield (
        f"{rendered if task.is_rendered else ''}From {escape(', '.join(task.settings.datasets))}, "
        f"with {task.coverage:.1f}% of the annotated clips obtained."
    )
    for regime in task.regimes:
        rows = task.rows_by_role(regime)
        yield f"### Labels: {regime.replace('_', ' ')}"
        yield (
            f"Rows: {rows['labelled']:,} labelled, {rows.get('action_only', 0):,} action-only, "
            f"{rows['validation']:,} validation and {rows['test']:,} test. "
            f"{task.share_seen(regime):.0f}% of test rows have a pair that is labelled."
        )
        yield _score_table(task, regime)
        totals = task.pseudo_labels.filter(regime=regime).group_by("method", maintain_order=True)
        for row in totals.agg(pl.sum("proposed", "accepted")).to_dicts():
            yield (
                f"In its last epoch, {task.titles[row['method']]} accepted {row['accepted']:,.0f} "
                f"of {row['proposed']:,.0f} pseudo-labels."
            )
        yield "<details><summary>By adverb</summary>"
        yield _adverb_table(task, regime)
        yield "</details>"
    notes = task.runs.drop_nulls("note").select("title", "note").unique(maintain_order=True)
    yield from (f"{title}: {escape(note)}" for title, note in notes.rows())
    yield table(
        ["Rows of the task", ""], account(task.split.filter(regime=task.regimes[0])).items()
    )


def _account_table(title: str, rows: pl.DataFrame) -> str:
    datasets = {
        str(name): account(part) for (name,), part in rows.group_by("dataset", maintain_order=True)
    }
    return table(
        [title, *datasets],
        (
            [key, *(f"{counts.get(key, 0):,}" for counts in datasets.values())]
            for key in account(rows)
        ),
    )


def summarise(
    tasks: list[TaskFindings], accounts: dict[str, pl.DataFrame], confidence: float, shuffled: bool
) -> str:
    parts = [
        "# Results",
        "Scores are the percentage of test rows on which the labelled adverb beats its antonym, "
        f"averaged over seeds; chance is 50. Brackets hold {confidence:.0%} intervals from "
        "resampling source videos. *Video-blind* guesses from label counts alone. *Shuffled* is "
        "the same trained model, given another clip's features.",
    ]
    if shuffled:
        parts.append("**This is a control: features were shuffled between clips before training.**")
    for task in tasks:
        parts.extend(_task_section(task))
    parts += [
        "## Where the data went",
        "Each row between *read* and *kept* is a reason for a drop.",
    ]
    parts += [_account_table(ACCOUNT_TITLES[name], rows) for name, rows in accounts.items()]
    return "\n\n".join(parts) + "\n"
