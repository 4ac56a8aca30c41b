"""Every no-label rule that was tried, on rows that had no part in choosing it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import torch

from benchmarks.pretrained.evidence import Evidence
from benchmarks.result import Result
from pipeline.evaluation.intervals import Resamples
from pipeline.features.rules.definitions import Definition, Version, read_definitions
from pipeline.inference.calibration import calibrated
from pipeline.inference.directions import direction_shares
from pipeline.inference.pretrained import TRUST

# A rule passes if the low end of its 95% interval is above this, on its pair's deciding sets.
BAR_PERCENT = 70
# These are the most natural sets that have enough rows. For other pairs, the published rows decide.
DECIDING_SETS = {
    "upwards": ["dark"],
    "quickly": ["dark"],
    "horizontally": ["dark"],
    "leftwards": ["dark", "acted"],
    "nearer": ["dark", "acted"],
    "continuously": ["edits"],
    "in": ["edits"],
}
CONFIDENT = 0.8
RESAMPLES = 10_000
# The figures that stand for the rules: the pairs and the set of each.
HEADLINES = {
    "dark_upwards_downwards": (["upwards"], "dark"),
    "published_indoors_outdoors": (["indoors"], "published"),
    "acted_four_directions": (["leftwards", "nearer"], "acted"),
}


def _answers(evidence: Evidence, pair: Definition, version: Version) -> pd.DataFrame:
    """The pair's rows, with each answer's credit and confidence.

    For the preferred version, this is the confidence that `predict` gives.
    """
    rows = evidence.rows(pair, version)
    margins = torch.tensor(evidence.log_odds(pair, version, rows["file"]))
    if pair.is_direction and version == pair.versions[0]:
        directions = [other for other in read_definitions().pairs if other.is_direction]
        columns = [evidence.log_odds(d, d.versions[0], rows["file"]) for d in directions]
        margins *= direction_shares(torch.tensor(np.array(columns)).T)[:, directions.index(pair)]
    log_odds = calibrated(margins, [1.0], [TRUST])
    credit = (log_odds.sign().numpy() * rows["sign"] + 1) / 2
    return rows.assign(confidence=log_odds.abs().sigmoid().numpy(), credit=credit)


def _accuracy(answers: pd.DataFrame) -> tuple[float, float, float]:
    """Over adverbs, with its 95% interval."""
    resamples = Resamples.of(answers["set"] + answers["group"], RESAMPLES)
    adverbs, _ = answers["adverb"].factorize()
    return resamples.mean(answers["credit"].to_numpy(), adverbs).with_interval(0.95)


def _scores(answers: pd.DataFrame) -> dict[str, Any]:
    labelled, neither = answers[answers["sign"] != 0], answers[answers["sign"] == 0]
    scores: dict[str, Any] = {}
    if len(labelled):
        accuracy, low, high = _accuracy(labelled)
        scores = {"Rows": len(labelled), "Accuracy": accuracy, "Low": low, "High": high}
        scores["Mean confidence"] = 100 * labelled["confidence"].mean()
    if len(neither):
        confident = (neither["confidence"] >= CONFIDENT).sum()
        scores["Confident on neither"] = f"{confident} of {len(neither)}"
    return scores


def _table_rows(evidence: Evidence, pair: Definition, version: Version) -> Iterator[dict[str, Any]]:
    answers = _answers(evidence, pair, version)
    rule = {"Pair": "/".join(pair.adverbs), "Streams": " + ".join(version.scales)}
    deciding = DECIDING_SETS.get(pair.adverbs[0], ["published"])
    scores = _scores(answers[answers["set"].isin(deciding)])
    has_passed = scores.get("Low", 0) > BAR_PERCENT
    verdict = "passes" if has_passed else "fails"
    if has_passed != version.passed:
        verdict += ", unlike rules.yaml"
    yield rule | {"Set": " and ".join(deciding), "Verdict": verdict} | scores
    for name, of_set in answers.groupby("set", sort=False):
        if [name] != deciding:
            yield rule | {"Set": name} | _scores(of_set)


def headlines(evidence: Evidence | None = None) -> list[dict[str, Any]]:
    """The `Name`, `Rows`, `Accuracy`, `Low` and `High` of the answers of `adverbs predict`."""
    evidence = evidence or Evidence(held_out=True)
    pairs = {pair.adverbs[0]: pair for pair in read_definitions().pairs}
    rows = []
    for name, (adverbs, of_set) in HEADLINES.items():
        chosen = [pairs[adverb] for adverb in adverbs]
        answers = pd.concat(_answers(evidence, pair, pair.passed[0]) for pair in chosen)
        is_scored = (answers["set"] == of_set) & (answers["sign"] != 0)
        rows.append({"Name": name} | _scores(answers[is_scored]))
    return rows


def run() -> Result:
    evidence = Evidence(held_out=True)
    pairs = read_definitions().pairs
    rows = [
        row
        for pair in pairs
        for version in pair.versions
        for row in _table_rows(evidence, pair, version)
    ]
    quality = {row["Name"]: round(row["Accuracy"], 1) for row in headlines(evidence)}
    return Result(rows, {}, quality | {"pairs_answered": sum(bool(pair.passed) for pair in pairs)})
