"""How often a 95% interval holds the truth, for simulated methods on the published test sets."""

import os
import tempfile
from pathlib import Path

import numpy as np
from tqdm import tqdm

from benchmarks.result import Result
from pipeline.evaluation.judge import Judge, estimate
from pipeline.published import fetch_published, read_split

TRIALS, RESAMPLES = 1000, 500
SPLITS = {
    "vatex": "seen_compositions/vatex_adverbs_5",
    "compositions": "unseen_compositions/vatex",
    "to_msrvtt": "unseen_domains/vatex2msrvtt",
}


def _coverage(judge: Judge, name: str) -> dict[str, float]:
    """One method is right on each row with chance 0.7, and another, partly alike, with 0.6."""
    random = np.random.default_rng(0)
    held: dict[str, list[bool]] = {"accuracy": [], "difference": []}
    for _ in tqdm(range(TRIALS), name, mininterval=1):
        luck, other_luck, coin = random.random((3, len(judge.adverb)))
        one, other = (
            judge.accuracy(1.0 * credit, "over_adverbs")
            for credit in (luck < 0.7, np.where(coin < 0.5, luck, other_luck) < 0.6)
        )
        for case, resampled, truth in [("accuracy", one, 70), ("difference", one - other, 10)]:
            _, low, high = estimate(resampled, 0.95, least=-100)
            held[case].append(low <= truth <= high)
    return {case: round(100 * float(np.mean(trials)), 1) for case, trials in held.items()}


def run() -> Result:
    real_data = os.environ.get("ADVERBS_REAL_DATA")
    coverage = {}
    with tempfile.TemporaryDirectory() as root:
        fetch_published(
            f"{real_data}/published/PseudoAdverbs" if real_data else "github", Path(root)
        )
        for name, split in SPLITS.items():
            rows, antonyms = read_split(Path(root, "splits/with_unlabelled", split))
            coverage[name] = _coverage(
                Judge.of(rows.filter(role="test"), antonyms, RESAMPLES), name
            )
    return Result(
        [{"Test set": name, **cases} for name, cases in coverage.items()],
        {},
        {f"{name}_{case}": share for name in coverage for case, share in coverage[name].items()},
    )
