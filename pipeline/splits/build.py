"""A task's rows with their roles, and the antonym pairs that they use."""

import polars as pl

from pipeline.errors import UserError
from pipeline.params import SeenCompositions, Task, UnseenCompositions
from pipeline.splits.compositions import split_compositions
from pipeline.splits.domains import split_domains
from pipeline.splits.seen import split_seen
from pipeline.tables import ANTONYMS, CLIP_KEY, SPLIT, kept


def build_split(
    name: str, task: Task, annotations: pl.DataFrame, feature_status: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The SPLIT and ANTONYMS tables. Every annotation of the task's datasets is in each regime."""
    rows = (
        kept(annotations)
        .filter(pl.col("dataset").is_in(task.datasets))
        .join(kept(feature_status).select(*CLIP_KEY, has_features=True), CLIP_KEY, how="left")
        .sort(*CLIP_KEY, "action", "adverb")
    )
    missing = rows.filter(pl.col("has_features").is_null()).with_columns(dropped=pl.lit("no_clip"))
    rows = rows.filter(pl.col("has_features"))
    if rows["action"].n_unique() < 2:
        raise UserError(
            f"tasks.{name} has {rows.height} rows with clips, and needs two actions or more. "
            "Check its datasets, and the dropped clips in data/features/status.parquet."
        )
    if isinstance(task, SeenCompositions):
        regimes = split_seen(rows, task)
    elif isinstance(task, UnseenCompositions):
        regimes = split_compositions(rows, task)
    else:
        regimes = split_domains(rows, task)

    tables = []
    for regime, table in regimes.items():
        for role in ("labelled", "validation", "test"):
            if role not in kept(table)["role"]:
                raise UserError(
                    f"tasks.{name} ({regime}) gets no {role} rows out of {rows.height}. "
                    "Add clips, or change the task's shares or its seed."
                )
        table = pl.concat([table, missing], how="diagonal")
        tables.append(table.with_columns(regime=pl.lit(regime)))
    # What is not written cannot reach training.
    hidden = pl.when(pl.col("role").ne_missing("action_only")).then("adverb").alias("adverb")
    split = pl.concat(tables).with_columns(hidden).select(*SPLIT.columns)

    pairs = sorted({tuple(sorted(pair)) for pair in rows.select("adverb", "antonym").rows()})
    return split, ANTONYMS.of(row for pair in pairs for row in (pair, pair[::-1]))
