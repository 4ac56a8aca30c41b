"""A task's rows with their roles, and the antonym pairs that they use."""

from pathlib import Path

import polars as pl

from pipeline.errors import UserError
from pipeline.params import SeenCompositions, Task, UnseenCompositions, UnseenDomains
from pipeline.splits.compositions import split_compositions
from pipeline.splits.domains import split_domains
from pipeline.splits.published import split_published
from pipeline.splits.seen import split_seen
from pipeline.tables import ANTONYMS, CLIP_KEY, SPLIT, drop, kept

_ROLE = pl.col("role")


def _split_own(task: Task, rows: pl.DataFrame) -> tuple[dict[str, pl.DataFrame], pl.DataFrame]:
    """Splits the clips that were obtained, so that its promises hold for what is really used."""
    rows = rows.sort(*CLIP_KEY, "action", "adverb")
    obtained, missing = kept(rows), rows.drop_nulls("dropped")
    if isinstance(task, SeenCompositions):
        regimes = split_seen(obtained, task)
    elif isinstance(task, UnseenCompositions):
        regimes = split_compositions(obtained, task)
    else:
        regimes = split_domains(obtained, task)
    pairs = sorted({tuple(sorted(pair)) for pair in obtained.select("adverb", "antonym").rows()})
    return (
        {regime: pl.concat([table, missing], how="diagonal") for regime, table in regimes.items()},
        ANTONYMS.of(row for pair in pairs for row in (pair, pair[::-1])),
    )


def _bound(regime: str, rows: pl.DataFrame) -> pl.DataFrame:
    """An upper bound of Tables 4 and 5: the action-only rows get their adverbs back."""
    if regime == "target":
        rows = drop(rows, _ROLE == "labelled", "source_domain")
    return rows.with_columns(_ROLE.replace("action_only", "labelled"))


def _placed(extra: pl.DataFrame, others: pl.DataFrame, task: Task) -> pl.DataFrame:
    """Rows that never had an adverb train as action-only, and leave the others' roles alone."""
    held_out = others.filter(_ROLE.is_in(["test", "validation"]))["video_id"]
    extra = drop(extra, pl.col("video_id").is_in(held_out.implode()), "video_held_out")
    if isinstance(task, UnseenDomains):
        extra = drop(extra, pl.col("dataset").is_in(task.source), "source_domain")
    return extra.sort(*CLIP_KEY, "action").with_columns(role=pl.lit("action_only"))


def build_split(
    name: str, task: Task, annotations: pl.DataFrame, feature_status: pl.DataFrame, published: Path
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The SPLIT and ANTONYMS tables. Each regime accounts for all of the task's rows."""
    has_features = kept(feature_status).select(*CLIP_KEY, has_features=True)
    rows = kept(annotations).filter(pl.col("dataset").is_in(task.datasets))
    rows = rows.join(has_features, CLIP_KEY, how="left")
    rows = drop(rows, pl.col("has_features").is_null(), "no_clip")
    extra, rows = rows.filter(pl.col("adverb").is_null()), rows.drop_nulls("adverb")
    if kept(rows)["action"].n_unique() < 2:
        raise UserError(
            f"tasks.{name} has {kept(rows).height} rows with clips, and needs two actions or more. "
            "Check its datasets, and the dropped clips in data/features/status.parquet."
        )
    if task.published:
        clips = rows.select(*CLIP_KEY, "dropped").unique()
        regimes, antonyms = split_published(name, task, clips, published)
    else:
        regimes, antonyms = _split_own(task, rows)

    tables = []
    for regime in task.regimes:
        table = regimes[regime] if regime in regimes else _bound(regime, regimes[task.regimes[0]])
        for role in ("labelled", "test"):
            if role not in kept(table)["role"]:
                raise UserError(
                    f"tasks.{name} ({regime}) gets no {role} rows out of {kept(rows).height}. "
                    "Add clips, or change the task's shares or its seed."
                )
        if not task.published:
            table = pl.concat([table, _placed(extra, table, task)], how="diagonal")
        tables.append(table.with_columns(regime=pl.lit(regime)))
    # What is not written cannot reach training.
    hidden = pl.when(_ROLE.ne_missing("action_only")).then("adverb").alias("adverb")
    return pl.concat(tables).with_columns(hidden).select(*SPLIT.columns), antonyms
