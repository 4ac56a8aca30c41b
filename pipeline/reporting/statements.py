"""The findings in words. Each claims only what its interval allows."""

from collections.abc import Iterator

from pipeline.evaluation.scores import BLIND
from pipeline.reporting.export import interval, signed_interval
from pipeline.reporting.findings import TaskFindings


def compared(score: float, low: float, high: float, other: str) -> str:
    verdict = "above" if low > 0 else "below" if high < 0 else "not clearly different from"
    return f"is {verdict} {other}: {signed_interval(score, low, high)}"


def statements(task: TaskFindings) -> Iterator[str]:
    def against(method: str, other: str, name: str) -> list[str]:
        found = task.differences.filter(regime=task.main_regime, method=method, other=other)
        return [
            compared(score, low, high, name)
            for score, low, high in found["score", "low", "high"].rows()
        ]

    scores = task.without_ablations(task.headline(regime=task.main_regime))
    ranked = scores.sort("score", descending=True, maintain_order=True).to_dicts()
    for best in [row for row in ranked if row["method"] != BLIND][:1]:
        (gain,) = against(best["method"], BLIND, "the video-blind guess")
        score = interval(best["score"], best["low"], best["high"])
        yield f"{task.titles[best['method']]} scores highest, with {score}. It {gain}."
    for gain in against("pseudo_adverbs", "supervised", "supervised training"):
        yield f"Pseudo-Adverbs {gain}."
