"""The tables of a zero-shot task, after those of PS-ZSAR's supplement."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import polars as pl

from pipeline.evaluation.actions import CHANCE
from pipeline.reporting.export import ReportTable, escape, interval
from pipeline.reporting.statements import compared
from pipeline.storage.schemas import ACTION_SCORES, HALVES, MISSED_CLASSES

TITLES = {
    CHANCE: "Chance",
    "pairwise": "Pairwise (PS-ZSAR)",
    "nearest_neighbour": "Nearest neighbour",
    "nearest_neighbour_at_1": "Nearest neighbour, temperature 1",
    "xclip": "X-CLIP (pretrained on overlapping classes)",
}
_NAMES = {"top_1": "Top-1", "top_3": "Top-3", "top_5": "Top-5", "map": "mAP", "all": "All classes"}
_NAMES["threshold"] = "Threshold"
CLASSES_LISTED = 10


def _cells(rows: Any) -> pl.DataFrame:
    """From each cell's row, column and text."""
    return pl.DataFrame(
        list(rows), dict.fromkeys(["row", "column", "text"], pl.String), orient="row"
    )


@dataclass(frozen=True)
class ZeroShotFindings:
    name: str
    scores: pl.DataFrame
    halves: pl.DataFrame
    missed: pl.DataFrame
    caveat: str
    rows: dict[str, dict[str, int]]  # The account of each side.
    too_close: list[tuple[str, str, float]]

    @classmethod
    def read(cls, folder: Path) -> Self:
        notes = json.loads((folder / "notes.json").read_bytes())
        scores, halves, missed = (
            table.read(folder / f"{table.name}.parquet")
            for table in (ACTION_SCORES, HALVES, MISSED_CLASSES)
        )
        return cls(
            folder.name, scores, halves, missed, notes["caveat"], notes["rows"], notes["too_close"]
        )

    def _headline(self, part: str) -> pl.DataFrame:
        return self.scores.filter(pl.col("metric").is_in(list(_NAMES)), decision="all", part=part)

    def metrics(self) -> dict[str, dict[str, float]]:
        metrics: dict[str, dict[str, float]] = {}
        for method, metric, score in self._headline("all")["method", "metric", "score"].rows():
            metrics.setdefault(method, {})[metric] = round(score, 2)
        return metrics

    def statements(self) -> Iterator[str]:
        precisions = self._headline("all").filter(metric="map")
        chance = precisions.filter(method=CHANCE)["score"].item()
        best = (
            precisions.filter(pl.col("method") != CHANCE)
            .sort("score", "method")
            .row(-1, named=True)
        )
        score = interval(best["score"], best["low"], best["high"])
        yield f"{TITLES[best['method']]} has the highest mAP, {score}. Chance is {chance:.1f}."
        gains = self.scores.filter(method="pairwise", metric="map_gain", part="all")
        for score, low, high in gains["score", "low", "high"].rows():
            yield f"The pairwise scorer {compared(score, low, high, other='nearest neighbour')}."

    def _exhibit(self, name: str, title: str, note: str, cells: pl.DataFrame) -> ReportTable:
        return ReportTable(f"actions_{name}_{self.name}", f"{title} ({self.name})", note, cells)

    def _scores(self, part: str) -> ReportTable:
        scores = self._headline(part)
        texts = [
            f"{s:.1f}" if low is None else interval(s, low, high)
            for s, low, high in scores["score", "low", "high"].rows()
        ]
        cells = scores.with_columns(
            row=pl.col("method").replace(TITLES),
            column=pl.col("metric").replace(_NAMES),
            text=pl.Series(texts),
        ).select("row", "column", "text", "score", "low", "high")
        title = "Unseen classes" + f", in clips of {part}" * (part != "all")
        note = f"On {scores['clips'][0]:,} clips, among all test classes. {self.caveat}"
        return self._exhibit(part.replace(" ", "_"), title, note, cells)

    def _decisions(self) -> ReportTable:
        scores = self.scores.filter(pl.col("method") != CHANCE, part="all")
        figure = {key[:3]: key[3] for key in scores["method", "decision", "metric", "score"].rows()}
        cells = [
            (
                TITLES[method],
                _NAMES[decision],
                f"{figure[method, decision, 'map']:.1f} / {score:.1f}",
            )
            for (method, decision, metric), score in figure.items()
            if metric == "f1"
        ]
        cells += [
            (TITLES[key[0]], "Its value", f"{value / 100:.3f}")
            for key, value in figure.items()
            if key[2] == "threshold"
        ]
        note = (
            "mAP / F1, when only some classes are predicted for each clip. The threshold has the "
            "best F1 on held-out seen classes."
        )
        return self._exhibit("decisions", "Ways to decide", note, _cells(cells))

    def _halves(self) -> ReportTable:
        cells = [
            (TITLES[method], column, text)
            for method, mean, deviation, low, high, wins in self.halves.rows()
            for column, text in {
                "Top-1": f"{mean:.1f} ± {deviation:.1f}",
                "Middle 95% of halves": f"{low:.1f} to {high:.1f}",
                "Best on": f"{wins:.1f}%",
            }.items()
        ]
        note = "Clips of one action, among 10,000 random halves of the classes."
        return self._exhibit("halves", "Half of the classes", note, _cells(cells))

    def _missed(self) -> ReportTable:
        counts = ", ".join(
            f"{TITLES[method]} {self.missed.filter(method=method).height}"
            for method in self.metrics()
            if method not in (CHANCE, "nearest_neighbour_at_1")
        )
        commonest = self.missed.sort("clips", descending=True, maintain_order=True)
        listed = commonest.group_by("method", maintain_order=True).head(CLASSES_LISTED)
        cells = _cells(
            listed.select("action", pl.col("method").replace(TITLES), "taken_for").rows()
        )
        note = f"Each cell is what the class is most often taken for. In all: {counts}."
        return self._exhibit("missed", "Classes never got right", note, cells)

    def _data(self) -> ReportTable:
        cells = [
            (reason, side, f"{n:,}")
            for side, counts in self.rows.items()
            for reason, n in counts.items()
        ]
        cells.sort(key=lambda cell: (cell[0] != "read", cell[0] == "kept"))
        close = ", ".join(
            f"{name} ({nearest}, {distance:.2f})" for name, nearest, distance in self.too_close
        )
        note = (
            f"Training classes too near a test class, with it and the distance: {close or 'none'}."
        )
        return self._exhibit("rows", "Where the rows went", note, _cells(cells))

    @cached_property
    def exhibits(self) -> list[ReportTable]:
        parts = map(self._scores, self.scores["part"].unique(maintain_order=True))
        return [*parts, self._decisions(), self._halves(), self._missed(), self._data()]

    def markdown(self) -> str:
        parts = [f"### Unseen actions: `{self.name}`", escape(" ".join(self.statements()))]
        return "\n\n".join([*parts, *(exhibit.markdown() for exhibit in self.exhibits)])
