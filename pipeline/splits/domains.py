"""Task III: labels come from one domain, and the action-only and test rows from another."""

import polars as pl

from pipeline.config.params import UnseenDomains
from pipeline.splits.sides import hold_out, role, shuffled_groups
from pipeline.storage.tables import drop, kept


def split_domains(rows: pl.DataFrame, task: UnseenDomains) -> dict[str, pl.DataFrame]:
    in_source = pl.col("dataset").is_in(task.source)
    # Datasets drawn from YouTube share some videos.
    rows = drop(rows, in_source & (~in_source).any().over("group"), "video_in_target")
    # The user held these out for a side on which this task has no use for them.
    unused_side = pl.when(in_source).then(pl.lit("test")).otherwise(pl.lit("validation"))
    rows = drop(rows, pl.col("split") == unused_side, "marked_as_held_out")
    source, target = kept(rows).filter(in_source), kept(rows).filter(~in_source)
    is_test, _ = hold_out("test", target, shuffled_groups(target, task.seed), target.height / 2)
    # Validation rows come from the source, since the task is to do without the target's labels.
    is_validation, _ = hold_out(
        "validation", source, shuffled_groups(source, task.seed), task.validation * source.height
    )
    roles = role("action_only", test=is_test, validation=is_validation, labelled=in_source)
    return {task.regimes[0]: rows.with_columns(roles)}
