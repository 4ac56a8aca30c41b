"""The tables of a zero-shot task, which follow those of PS-ZSAR's supplement."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import pandas as pd

from pipeline import paths
from pipeline.evaluation.actions import CHANCE, DECISION_KS
from pipeline.evaluation.halves import RANDOM_HALVES
from pipeline.reporting.export import TEXT_COLUMNS, ReportTable, comparison, escape, interval
from pipeline.storage.schemas import ACTION_SCORES, HALVES, MISSED_CLASSES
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


@dataclass(frozen=True)
class ZeroShotResults:
    name: str
    scores: pd.DataFrame
    halves: pd.DataFrame
    missed: pd.DataFrame
    caveat: str
    rows: dict[str, dict[str, int]]  # The rows read, dropped and kept on each side.
    too_close: list[tuple[str, str, float]]  # A training class, its test class and their distance.

    @classmethod
    def read(cls, name: str) -> Self:
        folder = paths.ZeroShotPaths(name).scores_dir
        notes = json.loads((folder / "notes.json").read_bytes())
        scores, halves, missed = (
            table.read(folder / f"{table.name}.parquet")
            for table in (ACTION_SCORES, HALVES, MISSED_CLASSES)
        )
        return cls(name, scores, halves, missed, notes["caveat"], notes["rows"], notes["too_close"])

    def _headline(self, part: str) -> pd.DataFrame:
        scores = self.scores[self.scores["metric"].isin(_METRIC_TITLES)]
        return scores[(scores["decision"] == "all") & (scores["part"] == part)]

    def metrics(self) -> dict[str, dict[str, float]]:
        metrics: dict[str, dict[str, float]] = {}
        for row in records(self._headline("all")):
            metrics.setdefault(row["method"], {})[row["metric"]] = round(row["score"], 2)
        return metrics

    def statements(self) -> Iterator[str]:
        """The main findings, in words."""
        precisions = self._headline("all").query("metric == 'map'")
        by_method = {row["method"]: row for row in records(precisions)}
        chance = by_method.pop(CHANCE)["score"]
        best = max(by_method.values(), key=lambda row: (row["score"], row["method"]))
        title = TITLES[best["method"]]
        yield f"{title} has the highest mAP, {interval(best)}. Chance is {chance:.1f}."
        gains = self.scores.query("method == 'pairwise' and metric == 'map_gain' and part == 'all'")
        for gain in records(gains):
            yield f"The pairwise scorer {comparison(gain, 'nearest neighbour')}."

    def _table(
        self, name: str, title: str, note: str, cells: pd.DataFrame | list[tuple[str, str, str]]
    ) -> ReportTable:
        if isinstance(cells, list):
            cells = pd.DataFrame(cells, columns=TEXT_COLUMNS)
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
        cells = []
        for (method, decision, metric), score in score_of.items():
            if metric == "f1":
                text = f"{score_of[method, decision, 'map']:.1f} / {score:.1f}"
                cells.append((TITLES[method], _DECISION_TITLES[decision], text))
            elif metric == "threshold":
                cells.append((TITLES[method], "Threshold", f"{score / 100:.3f}"))
        note = (
            "mAP / F1, when only some classes are predicted for each clip. The threshold has the "
            "best F1 on held-out seen classes."
        )
        return self._table("decisions", "Decision rules", note, cells)

    def _halves_table(self) -> ReportTable:
        layouts = {
            "Top-1": "{mean:.1f} ± {deviation:.1f}",
            "Middle 95% of halves": "{low:.1f} to {high:.1f}",
            "Halves won": "{wins:.1f}%",
        }
        cells = [
            (TITLES[row["method"]], column, layout.format_map(row))
            for row in records(self.halves)
            for column, layout in layouts.items()
        ]
        note = f"Clips of one action, among {RANDOM_HALVES:,} random halves of the classes."
        return self._table("halves", "Half of the classes", note, cells)

    def _missed_table(self) -> ReportTable:
        counts = ", ".join(
            f"{TITLES[method]} {(self.missed['method'] == method).sum()}"
            for method in self.metrics()
            if method not in (CHANCE, "nearest_neighbour_at_1")
        )
        commonest_first = self.missed.sort_values("clips", ascending=False, kind="stable")
        cells = [
            (row["action"], TITLES[method], row["taken_for"])
            for method, missed in commonest_first.groupby("method", sort=False)
            for row in records(missed.head(MAX_MISSED_CLASSES_LISTED))
        ]
        note = f"A cell is the class that is most often predicted instead. In total: {counts}."
        return self._table("missed", "Classes that are never recognised", note, cells)

    def _rows_table(self) -> ReportTable:
        cells = [
            (outcome, side, f"{count:,}")
            for side, counts in self.rows.items()
            for outcome, count in counts.items()
        ]
        cells.sort(key=lambda cell: (cell[0] != "read", cell[0] == "kept"))
        close = [
            f"{name} ({nearest}, {distance:.2f})" for name, nearest, distance in self.too_close
        ]
        note = (
            "Training classes that are too close to a test class, with that class and the "
            f"distance: {', '.join(close) or 'none'}."
        )
        return self._table("rows", "Rows kept and dropped", note, cells)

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
