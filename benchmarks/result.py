"""What a benchmark returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    rows: list[dict[str, object]]
    ratios: dict[str, float]  # Speed-up of each case over its baseline.
    quality: dict[str, float]
