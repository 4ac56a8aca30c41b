"""The tables of a zero-shot task, which follow those of PS-ZSAR's supplement."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import pandas as pd

from pipeline import paths
from pipeline.config.params import Params
from pipeline.evaluation.actions import BASELINE, CHANCE, DECISION_KS
from pipeline.evaluation.halves import RANDOM_HALVES
from pipeline.reporting.export import (
    TEXT_COLUMNS,
    Record,
    ReportTable,
    comparison,
    escape,
    interval,
)
from pipeline.reporting.findings import Headline, verdict_of
from pipeline.reporting.funnel import Drop, Step, drops_of, funnel_cells
from pipeline.reporting.reasons import explain
from pipeline.storage.schemas import (
    ACTION_ROWS,
    ACTION_SCORES,
    FEATURE_STATUS,
    HALVES,
    MISSED_CLASSES,
)
from pipeline.storage.tables import records

TITLES = {
    CHANCE: "Chance",
    "pairwise": "Pairwise (PS-ZSAR)",
    "nearest_neighbour": "Nearest neighbour",
    "nearest_neighbour_at_1": "Nearest neighbour, temperature 1",
    "xclip": "X-CLIP (pretrained on overlapping classes)",
}
_METRIC_TITLES = {"map": "mAP", "top_1": "Top-1", "top_5": "Top-5"}
_DECISION_TITLES = {f"top_{k}": f"Top-{k}" for k in DECISION_KS}
_DECISION_TITLES |= {"all": "All classes", "threshold": "Above threshold"}
MAX_MISSED_CLASSES_LISTED = 10


def _steps(name: str, counts: dict[str, dict[str, int]], params: Params) -> Iterator[Step]:
    """`counts` has the rows read, dropped and kept on each side."""
    files = paths.ZeroShotPaths(name)
    tables = [FEATURE_STATUS.read(files.feature_status_file), ACTION_ROWS.read(files.rows_file)]
    for side, of_side in counts.items():
        examples = {
            drop.reason: drop.example
            for table in tables
            for drop in drops_of(table[table["dataset"] == side], params)
        }
        drops = [
            Drop(reason, count, *explain(reason, params), examples.get(reason, ""))
            for reason, count in of_side.items()
            if reason not in ("read", "kept")
        ]
        yield Step(side, "rows read", "rows used", drops, of_side["kept"])


@dataclass(frozen=True)
class ZeroShotResults:
    name: str
    scores: pd.DataFrame
    halves: pd.DataFrame
    missed: pd.DataFrame
    caveat: str
    steps: list[Step]  # The rows read, dropped and kept on each side.
    too_close: list[tuple[str, str, float]]  # A training class, its test class and their distance.

    @classmethod
    def read(cls, name: str, params: Params) -> Self:
        folder = paths.ZeroShotPaths(name).scores_dir
        notes = json.loads((folder / "notes.json").read_bytes())
        scores, halves, missed = (
            table.read(folder / f"{table.name}.parquet")
            for table in (ACTION_SCORES, HALVES, MISSED_CLASSES)
        )
        steps = list(_steps(name, notes["rows"], params))
        return cls(name, scores, halves, missed, notes["caveat"], steps, notes["too_close"])

    def _headline(self, part: str) -> pd.DataFrame:
        scores = self.scores[self.scores["metric"].isin(_METRIC_TITLES)]
        return scores[(scores["decision"] == "all") & (scores["part"] == part)]

    def metrics(self) -> dict[str, dict[str, float]]:
        metrics: dict[str, dict[str, float]] = {}
        for row in records(self._headline("all")):
            metrics.setdefault(row["method"], {})[row["metric"]] = round(row["score"], 2)
        return metrics

    def _by_method(self, metric: str) -> dict[str, Record]:
        """The scores on all clips, highest first."""
        scores = self.scores.query("part == 'all' and decision == 'all' and metric == @metric")
        scores = scores.sort_values("score", ascending=False, kind="stable")
        return {row["method"]: row for row in records(scores)}

    def _is_above(self, method: str, other: str) -> bool:
        """Only differences from nearest neighbour are paired. Other intervals must not overlap."""
        gains, precisions = self._by_method("map_gain"), self._by_method("map")
        if other == BASELINE:
            return bool(gains[method]["low"] > 0)
        if method == BASELINE:
            return bool(gains[other]["high"] < 0)
        return bool(precisions[method]["low"] > precisions[other]["high"])

    @cached_property
    def headline(self) -> Headline:
        precisions = self._by_method("map")
        chance = precisions.pop(CHANCE)["score"]
        best, *others = precisions
        leaders = [best, *(other for other in others if not self._is_above(best, other))]
        verdict = verdict_of([TITLES[method] for method in leaders], len(precisions))
        if precisions[best]["low"] <= chance:
            verdict += f" {TITLES[best]} is not clearly above chance."
        return Headline(
            self.name,
            "Unseen actions",
            "no labels of its classes",
            TITLES[best],
            "mean average precision (mAP)",
            precisions[best],
            {TITLES[CHANCE]: chance},
            verdict,
        )

    def statements(self) -> Iterator[str]:
        """The main findings, in words."""
        line = self.headline
        yield line.verdict
        chance = line.baselines[TITLES[CHANCE]]
        yield f"{line.method} has an mAP of {interval(line.score)}. Chance is {chance:.1f}."
        if gain := self._by_method("map_gain").get("pairwise"):
            yield f"The pairwise scorer {comparison(gain, 'nearest neighbour')}."

    def _table(self, name: str, title: str, note: str, cells: pd.DataFrame) -> ReportTable:
        return ReportTable(f"actions_{name}_{self.name}", f"{title} ({self.name})", note, cells)

    def _score_table(self, part: str) -> ReportTable:
        scores = self._headline(part)
        cells = scores.assign(
            row=scores["method"].map(TITLES),
            column=scores["metric"].map(_METRIC_TITLES),
            text=[
                f"{row['score']:.1f}" if row["low"] is None else interval(row)
                for row in records(scores)
            ],
        )[[*TEXT_COLUMNS, "score", "low", "high"]]
        title = "Unseen classes" if part == "all" else f"Unseen classes, in clips of {part}"
        note = f"On {scores['clips'].iloc[0]:,} clips, among all test classes. {self.caveat}"
        return self._table(part.replace(" ", "_"), title, note, cells)

    def _decision_table(self) -> ReportTable:
        scores = self.scores.query("part == 'all'").set_index(["method", "decision", "metric"])
        score_of = scores["score"].to_dict()
        cells: list[tuple[str, str, str, float | None, float | None, float | None]] = []
        for (method, decision, metric), score in score_of.items():
            if metric == "f1":
                precision = score_of[method, decision, "map"]
                text = f"{precision:.1f} / {score:.1f}"
                cells.append(
                    (TITLES[method], _DECISION_TITLES[decision], text, precision, score, None)
                )
            elif metric == "threshold":
                threshold = score / 100
                cells.append(
                    (TITLES[method], "Threshold", f"{threshold:.3f}", None, None, threshold)
                )
        note = (
            "mAP / F1, when only some classes are predicted for each clip. The threshold has the "
            "best F1 on held-out seen classes."
        )
        table = pd.DataFrame(cells, columns=[*TEXT_COLUMNS, "map", "f1", "threshold"])
        return self._table("decisions", "Decision rules", note, table)

    def _halves_table(self) -> ReportTable:
        layouts = {
            "Top-1": "{mean:.1f} ± {deviation:.1f}",
            "Middle 95% of halves": "{low:.1f} to {high:.1f}",
            "Halves won": "{wins:.1f}%",
        }
        cells = [
            {"row": TITLES[row["method"]], "column": column, "text": layout.format_map(row)}
            | {key: value for key, value in row.items() if f"{{{key}:" in layout}
            for row in records(self.halves)
            for column, layout in layouts.items()
        ]
        note = f"Clips of one action, among {RANDOM_HALVES:,} random halves of the classes."
        table = pd.DataFrame(cells, columns=[*TEXT_COLUMNS, *self.halves.columns.drop("method")])
        return self._table("halves", "Half of the classes", note, table)

    def _missed_table(self) -> ReportTable:
        counts = ", ".join(
            f"{TITLES[method]} {(self.missed['method'] == method).sum()}"
            for method in self.metrics()
            if method not in (CHANCE, "nearest_neighbour_at_1")
        )
        commonest_first = self.missed.sort_values("clips", ascending=False, kind="stable")
        cells = [
            (row["action"], TITLES[method], row["taken_for"], row["taken_for"], row["clips"])
            for method, missed in commonest_first.groupby("method", sort=False)
            for row in records(missed.head(MAX_MISSED_CLASSES_LISTED))
        ]
        note = f"A cell is the class that is most often predicted instead. In total: {counts}."
        table = pd.DataFrame(cells, columns=[*TEXT_COLUMNS, "taken_for", "clips"])
        return self._table("missed", "Classes that are never recognised", note, table)

    def _rows_table(self) -> ReportTable:
        close = [
            f"{name} ({nearest}, {distance:.2f})" for name, nearest, distance in self.too_close
        ]
        note = (
            "Training classes that are too close to a test class, with that class and the "
            f"distance: {', '.join(close) or 'none'}."
        )
        return self._table("rows", "Rows kept and dropped", note, funnel_cells(self.steps))

    @cached_property
    def tables(self) -> list[ReportTable]:
        return [
            *map(self._score_table, self.scores["part"].unique()),
            self._decision_table(),
            self._halves_table(),
            self._missed_table(),
            self._rows_table(),
        ]

    def markdown(self) -> str:
        parts = [f"### Unseen actions: `{self.name}`", escape(" ".join(self.statements()))]
        return "\n\n".join([*parts, *(table.markdown() for table in self.tables)])
