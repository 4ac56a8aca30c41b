"""A task's rows with their roles, and the antonym pairs that they use."""

from pathlib import Path

import polars as pl

from pipeline.config.params import SeenCompositions, Task, UnseenCompositions, UnseenDomains
from pipeline.errors import UserError
from pipeline.splits.compositions import split_compositions
from pipeline.splits.domains import split_domains
from pipeline.splits.groups import with_groups
from pipeline.splits.published import split_published
from pipeline.splits.seen import split_seen
from pipeline.splits.sides import honour_given_split
from pipeline.storage.schemas import ANTONYMS, CLIP_KEY, SPLIT
from pipeline.storage.tables import account, counted, drop, kept

_ROLE = pl.col("role")


def _split_own(task: Task, rows: pl.DataFrame) -> tuple[dict[str, pl.DataFrame], pl.DataFrame]:
    """Splits the clips that were obtained, so that its promises hold for what is really used."""
    rows = rows.sort(*CLIP_KEY, "action", "adverb", "split")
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
    held_out = others.filter(_ROLE.is_in(["test", "validation"]))["group"]
    is_held_out = pl.col("group").is_in(held_out.implode()) | (pl.col("split") != "train")
    extra = drop(extra, is_held_out, "video_held_out")
    if isinstance(task, UnseenDomains):
        extra = drop(extra, pl.col("dataset").is_in(task.source), "source_domain")
    return extra.sort(*CLIP_KEY, "action").with_columns(role=pl.lit("action_only"))


def _advice(rows: pl.DataFrame) -> str:
    if "group_in_test" in rows["dropped"]:
        return (
            "Rows that share a file, source video or group with one of your test rows are not "
            "trained on. Correct the split, or set the task's allow_overlap to true."
        )
    return (
        "Copies of a file, and rows that share a file, source video, subject or scene, stay on one "
        f"side, which leaves {rows['group'].n_unique()} to divide. Add clips, give the sheet a "
        "`split` or `group` column, or change the task's shares or its seed."
    )


def build_split(
    name: str, task: Task, annotations: pl.DataFrame, feature_status: pl.DataFrame, published: Path
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The SPLIT and ANTONYMS tables. Each regime accounts for all of the task's rows."""
    has_features = kept(feature_status).select(*CLIP_KEY, has_features=True)
    rows = kept(annotations).filter(pl.col("dataset").is_in(task.datasets))
    rows = with_groups(rows, feature_status).join(has_features, CLIP_KEY, how="left")
    rows = drop(rows, pl.col("has_features").is_null(), "no_clip")
    if not task.published:
        rows = honour_given_split(rows.with_columns(whole_group="group"), task.allow_overlap)
    extra, rows = rows.filter(pl.col("adverb").is_null()), rows.drop_nulls("adverb")
    if kept(rows).is_empty():
        raise UserError(
            f"tasks.{name} has no labelled row with a clip ({counted(account(rows))}). Check its "
            "datasets, and the dropped clips in data/features/status.parquet."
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
                    f"tasks.{name} ({regime}) gets no {role} rows ({counted(account(table))}). "
                    + _advice(table)
                )
        if not task.published:
            table = pl.concat([table, _placed(extra, table, task)], how="diagonal")
            table = table.with_columns(group="whole_group")  # So that any overlap is reported.
        tables.append(table.with_columns(regime=pl.lit(regime)))
    # What is not written cannot reach training.
    hidden = pl.when(_ROLE.ne_missing("action_only")).then("adverb").alias("adverb")
    return pl.concat(tables).with_columns(hidden).select(*SPLIT.columns), antonyms
