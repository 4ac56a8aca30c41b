"""Task I: the test's action-adverb pairs all occur in the training pool."""

import polars as pl

from pipeline.params import SeenCompositions
from pipeline.splits.videos import deal, role, shuffled_videos
from pipeline.tables import drop


def split_seen(rows: pl.DataFrame, task: SeenCompositions) -> dict[str, pl.DataFrame]:
    """One test set for every labelled fraction, and each labelled set inside the next."""
    videos = shuffled_videos(rows, task.seed)
    is_test, videos = deal(videos, task.test * rows.height)
    is_validation, videos = deal(videos, task.validation * rows.height)
    in_pool = ~is_test & ~is_validation
    rows = drop(rows, ~in_pool.any().over("action", "adverb"), "pair_not_in_training")
    pool_rows = sum(count for _, count in videos)
    return {
        regime: rows.with_columns(
            role(
                "action_only",
                test=is_test,
                validation=is_validation,
                labelled=deal(videos, fraction * pool_rows)[0],
            )
        )
        for regime, fraction in zip(task.regimes, task.labelled, strict=True)
    }
