"""Dealing out source videos. Every split goes through here, so none can part a video's clips."""

import polars as pl

from pipeline.files import fingerprint


def shuffled_videos(rows: pl.DataFrame, seed: int) -> list[tuple[str, int]]:
    """Each video and its number of rows, ordered by hash, which no library update can change."""
    counts = rows.group_by("video_id").len().rows()
    return sorted(counts, key=lambda video: fingerprint(seed, video[0]))


def deal(
    videos: list[tuple[str, int]], wanted_rows: float
) -> tuple[pl.Expr, list[tuple[str, int]]]:
    """Takes videos from the front, as near as can be to `wanted_rows`, and one if any are.

    Returns a test for the rows of those videos, and the videos left.
    """
    taken = total = 0
    for _, rows in videos:
        if (taken or not wanted_rows) and total + rows / 2 > wanted_rows:
            break
        taken, total = taken + 1, total + rows
    return pl.col("video_id").is_in([video for video, _ in videos[:taken]]), videos[taken:]


def role(otherwise: str, **conditions: pl.Expr) -> pl.Expr:
    """The `role` column: the first name whose condition holds."""
    choices = [pl.when(condition).then(pl.lit(name)) for name, condition in conditions.items()]
    return pl.coalesce(*choices, pl.lit(otherwise)).alias("role")
