"""Builds a task's split: its rows with their roles, and the antonym pairs that they use."""

from pathlib import Path

import pandas as pd

from pipeline import paths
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


def _split_own(task: Task, rows: pd.DataFrame) -> tuple[dict[str, pd.DataFrame], pd.DataFrame]:
    """Splits only the clips that were obtained, so that the task's rules hold for what is used."""
    rows = rows.sort_values([*CLIP_KEY, "action", "adverb", "split"], na_position="first")
    obtained = kept(rows)
    if isinstance(task, SeenCompositions):
        regimes = split_seen(obtained, task)
    elif isinstance(task, UnseenCompositions):
        regimes = split_compositions(obtained, task)
    else:
        regimes = split_domains(obtained, task)
    dropped = rows.dropna(subset="dropped")
    pairs = sorted({tuple(sorted(pair)) for pair in obtained[["adverb", "antonym"]].to_numpy()})
    return (
        {regime: pd.concat([table, dropped]) for regime, table in regimes.items()},
        ANTONYMS.of(row for pair in pairs for row in (pair, pair[::-1])),
    )


def _upper_bound(regime: str, rows: pd.DataFrame) -> pd.DataFrame:
    """A regime of Tables 4 and 5 in which the action-only rows get their adverbs back."""
    if regime == "target":
        rows = drop(rows, rows["role"] == "labelled", "source_domain")
    return rows.replace({"role": {"action_only": "labelled"}})


def _with_action_only(rows: pd.DataFrame, no_adverb: pd.DataFrame, task: Task) -> pd.DataFrame:
    """Adds the rows that never had an adverb. They train as action-only and change no other row."""
    held_out = ["test", "validation"]
    in_held_out_group = no_adverb["group"].isin(rows.loc[rows["role"].isin(held_out), "group"])
    added = drop(no_adverb, in_held_out_group | no_adverb["split"].isin(held_out), "video_held_out")
    if isinstance(task, UnseenDomains):
        added = drop(added, added["dataset"].isin(task.source), "source_domain")
    return pd.concat([rows, added.sort_values([*CLIP_KEY, "action"]).assign(role="action_only")])


def _require_role(role: str, rows: pd.DataFrame, split_name: str) -> None:
    if (kept(rows)["role"] == role).any():
        return
    if (rows["dropped"] == "group_in_test").any():
        advice = (
            "Rows that share a file, source video or group with one of your test rows are not "
            "trained on. Correct the split, or set the task's allow_overlap to true."
        )
    else:
        advice = (
            "Copies of a file, and rows that share a file, source video, subject or scene, stay on "
            f"one side, which leaves {rows['group'].nunique()} to divide. Add clips, give the "
            "sheet a `split` or `group` column, or change the task's shares or its seed."
        )
    raise UserError(f"{split_name} gets no {role} rows ({counted(account(rows))}). {advice}")


def build_split(
    name: str, task: Task, annotations: pd.DataFrame, feature_status: pd.DataFrame, published: Path
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The SPLIT and ANTONYMS tables. Each regime accounts for all of the task's rows."""
    rows = with_groups(
        kept(annotations[annotations["dataset"].isin(task.datasets)]), feature_status
    )
    rows = rows.merge(kept(feature_status)[CLIP_KEY], how="left", indicator="features")
    rows = drop(rows, rows["features"] == "left_only", "no_clip")
    if not task.published:
        rows = honour_given_split(rows.assign(whole_group=rows["group"]), task.allow_overlap)
    no_adverb = rows[rows["adverb"].isna()]
    rows = rows.dropna(subset="adverb")
    if kept(rows).empty:
        raise UserError(
            f"tasks.{name} has no labelled row with a clip ({counted(account(rows))}). Check its "
            f"datasets, and the dropped clips in {paths.FEATURE_STATUS_FILE}."
        )

    if task.published:
        clips = rows[[*CLIP_KEY, "dropped"]].drop_duplicates()
        regimes, antonyms = split_published(name, task, clips, published)
    else:
        regimes, antonyms = _split_own(task, rows)

    tables = []
    first = regimes[task.regimes[0]]
    for regime in task.regimes:
        table = regimes[regime] if regime in regimes else _upper_bound(regime, first)
        for role in ("labelled", "test"):
            _require_role(role, table, f"tasks.{name} ({regime})")
        if not task.published:
            table = _with_action_only(table, no_adverb, task)
            table["group"] = table["whole_group"]  # The report can then measure any overlap.
        tables.append(table.assign(regime=regime))
    split = pd.concat(tables, ignore_index=True)
    # An adverb that is not written cannot reach training.
    split["adverb"] = split["adverb"].mask(split["role"] == "action_only")
    return SPLIT.completed(split), antonyms
