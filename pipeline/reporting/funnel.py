"""One account of where the rows went, from the captions to the labels that each task uses."""

from collections.abc import Iterator
from dataclasses import dataclass
from textwrap import shorten

import pandas as pd

from pipeline.config.params import Params
from pipeline.reporting.export import TEXT_COLUMNS, Record
from pipeline.reporting.reasons import explain
from pipeline.reporting.results import TaskResults, labels_of
from pipeline.storage.schemas import CLIP_KEY
from pipeline.storage.tables import account, kept, records

MAX_EXAMPLE_CHARACTERS = 120


@dataclass(frozen=True)
class Drop:
    reason: str
    rows: int
    meaning: str
    threshold: str
    example: str


@dataclass(frozen=True)
class Step:
    """The rows that came into one step are those that it dropped and those that it kept."""

    title: str
    read_title: str
    kept_title: str
    drops: list[Drop]
    kept: int

    @property
    def read(self) -> int:
        return self.kept + sum(drop.rows for drop in self.drops)


def _example(row: Record) -> str:
    """The row's words, caption, clip and fault, as far as it has them."""
    verb = row.get("verb") or row.get("action")
    adverb = row.get("adverb_word") or row.get("adverb")
    parts = [" ".join(filter(None, [verb, adverb]))]
    if caption := row.get("caption"):
        parts.append(f'"{shorten(caption, MAX_EXAMPLE_CHARACTERS, placeholder=" ...")}"')
    parts.append(row.get("origin") or row.get("clip_id") or row.get("dataset") or "")
    if detail := row.get("detail"):
        parts.append(shorten(detail, MAX_EXAMPLE_CHARACTERS, placeholder=" ..."))
    return ", ".join(filter(None, parts))


def drops_of(rows: pd.DataFrame, params: Params) -> list[Drop]:
    """The commonest reason comes first. Its example is the first row that has it."""
    firsts = rows.dropna(subset="dropped").drop_duplicates("dropped")
    examples = {row["dropped"]: _example(row) for row in records(firsts)}
    return [
        Drop(reason, count, *explain(reason, params), examples[reason])
        for reason, count in account(rows).items()
        if reason in examples
    ]


def step_of(title: str, read: str, result: str, rows: pd.DataFrame, params: Params) -> Step:
    return Step(title, read, result, drops_of(rows, params), len(kept(rows)))


def funnel(
    accounts: dict[str, pd.DataFrame], tasks: list[TaskResults], params: Params
) -> Iterator[Step]:
    """`accounts` has the captions, pairs and clips, with the dropped ones."""
    captions, pairs = accounts["captions"], accounts["pairs"]
    yield step_of(
        "Captions", "captions or label rows", "captions or label rows kept", captions, params
    )
    yield step_of("Pairs", "verb-adverb pairs in them", "rows that pass the filters", pairs, params)
    # A clip's fault is counted for each of its rows, so that the steps add up.
    faults = accounts["clips"][[*CLIP_KEY, "dropped", "detail"]]
    rows = kept(pairs)[[*CLIP_KEY, "action", "adverb"]].merge(faults, how="left", on=CLIP_KEY)
    yield step_of("Clips", "rows", "rows whose clip has features", rows, params)
    for task in tasks:
        rows = task.final_split(task.main_regime)
        rows = rows[rows["dropped"] != "no_clip"]  # The step before has counted these.
        title = f"Task {task.name} ({labels_of(task.main_regime)})"
        yield step_of(title, "rows of its datasets", "rows used", rows, params)


def funnel_cells(steps: list[Step]) -> pd.DataFrame:
    """The cells of a ReportTable. Each has a `count` of rows, or words as its `value`."""
    cells: list[tuple[str, str, str, int | None, str | None]] = []

    def add(row: str, count: int, **words: str) -> None:
        cells.append((row, "Rows", f"{count:,}", count, None))
        for column, text in words.items():
            if text:
                cells.append((row, column.capitalize(), text, None, text))

    for step in steps:
        add(f"{step.title}: read", step.read, meaning=step.read_title.capitalize())
        for drop in step.drops:
            words = {"threshold": drop.threshold or "No threshold", "example": drop.example}
            add(f"{step.title}: {drop.reason}", drop.rows, meaning=drop.meaning, **words)
        add(f"{step.title}: kept", step.kept, meaning=step.kept_title.capitalize())
    table = pd.DataFrame(cells, columns=[*TEXT_COLUMNS, "count", "value"])
    return table.astype({"count": "Int64"})
