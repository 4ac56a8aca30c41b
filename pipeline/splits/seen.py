"""Task I: the test's action-adverb pairs all occur in the training pool."""

import polars as pl

from pipeline.config.params import SeenCompositions
from pipeline.splits.sides import hold_out, is_among, role, shuffled_groups, take_groups
from pipeline.storage.tables import drop


def split_seen(rows: pl.DataFrame, task: SeenCompositions) -> dict[str, pl.DataFrame]:
    """One test set for every labelled fraction, and each labelled set inside the next."""
    groups = shuffled_groups(rows, task.seed)
    is_test, groups = hold_out("test", rows, groups, task.test * rows.height)
    is_validation, groups = hold_out("validation", rows, groups, task.validation * rows.height)
    in_pool = ~is_test & ~is_validation
    rows = drop(rows, ~in_pool.any().over("action", "adverb"), "pair_not_in_training")
    pool_rows = sum(count for _, count in groups)
    return {
        regime: rows.with_columns(
            role(
                "action_only",
                test=is_test,
                validation=is_validation,
                labelled=is_among(take_groups(groups, fraction * pool_rows)),
            )
        )
        for regime, fraction in zip(task.regimes, task.labelled, strict=True)
    }
