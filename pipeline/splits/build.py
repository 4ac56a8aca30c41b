"""Builds a task's split: its rows with their roles, and the antonym pairs that they use."""

from itertools import product
from pathlib import Path

import pandas as pd

from pipeline import paths
from pipeline.config.params import SeenCompositions, Task, UnseenCompositions, UnseenDomains
from pipeline.errors import UserError
from pipeline.splits.compositions import split_compositions
from pipeline.splits.domains import split_domains
from pipeline.splits.folds import assign_folds
from pipeline.splits.groups import with_groups
from pipeline.splits.published import split_published
from pipeline.splits.seen import split_fold, split_seen
from pipeline.splits.sides import honour_given_split, without_given_split
from pipeline.storage.schemas import ANTONYMS, CLIP_KEY, SPLIT
from pipeline.storage.tables import account, counted, drop, kept

Regimes = dict[str, pd.DataFrame]
Folds = dict[int | None, Regimes]  # The key None holds the only split, or else the final fit.


def _cross_validate(name: str, task: SeenCompositions, folds: int, rows: pd.DataFrame) -> Folds:
    if rows["group"].nunique() == 1:
        raise UserError(
            f"tasks.{name} cannot be cross-validated, because all of its {len(rows):,} labelled "
            "rows are in one group. Copies of a file, and rows that share a file, source video, "
            "subject or scene, stay together. Label clips from another video, subject or scene."
        )
    tested = assign_folds(rows, folds, task.seed)
    return {
        fold: split_fold(rows, task, test) for fold, test in [*enumerate(tested), (None, set())]
    }


def _split_own(
    name: str, task: Task, rows: pd.DataFrame, has_given_split: bool
) -> tuple[Folds, pd.DataFrame]:
    """Splits only the clips that were obtained, so that the task's rules hold for what is used."""
    rows = rows.sort_values([*CLIP_KEY, "action", "adverb", "split"], na_position="first")
    obtained = kept(rows)
    folds: Folds
    if isinstance(task, UnseenCompositions):
        folds = {None: split_compositions(obtained, task)}
    elif isinstance(task, UnseenDomains):
        folds = {None: split_domains(obtained, task)}
    elif task.folds and not has_given_split:
        folds = _cross_validate(name, task, task.folds, obtained)
    else:
        folds = {None: split_seen(obtained, task)}
    dropped = rows.dropna(subset="dropped")
    for regimes in folds.values():
        regimes |= {regime: pd.concat([table, dropped]) for regime, table in regimes.items()}
    pairs = sorted({tuple(sorted(pair)) for pair in obtained[["adverb", "antonym"]].to_numpy()})
    return folds, ANTONYMS.of(row for pair in pairs for row in (pair, pair[::-1]))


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
    """The SPLIT and ANTONYMS tables. Each regime accounts for all of the task's rows.

    A cross-validated regime has them all for each fold in turn, and then for the final fit.
    """
    rows = with_groups(
        kept(annotations[annotations["dataset"].isin(task.datasets)]), feature_status
    )
    rows = rows.merge(kept(feature_status)[CLIP_KEY], how="left", indicator="features")
    rows = drop(rows, rows["features"] == "left_only", "no_clip")
    if not task.use_given_split:
        rows = without_given_split(rows)
    if not task.published:
        rows = honour_given_split(rows.assign(whole_group=rows["group"]), task.allow_overlap)
    has_given_split = bool(rows["split"].notna().any())
    no_adverb = rows[rows["adverb"].isna()]
    rows = rows.dropna(subset="adverb")
    if kept(rows).empty:
        raise UserError(
            f"tasks.{name} has no labelled row with a clip ({counted(account(rows))}). Check its "
            f"datasets, and the dropped clips in {paths.FEATURE_STATUS_FILE}."
        )

    folds: Folds
    if task.published:
        clips = rows[[*CLIP_KEY, "dropped"]].drop_duplicates()
        regimes, antonyms = split_published(name, task, clips, published)
        folds = {None: regimes}
    else:
        folds, antonyms = _split_own(name, task, rows, has_given_split)

    tables = []
    for regime, (fold, regimes) in product(task.regimes, folds.items()):
        first = regimes[task.regimes[0]]
        table = regimes[regime] if regime in regimes else _upper_bound(regime, first)
        if len(folds) == 1:  # Every fold has both roles already.
            for role in ("labelled", "test"):
                _require_role(role, table, f"tasks.{name} ({regime})")
        if not task.published:
            table = _with_action_only(table, no_adverb, task)
            table["group"] = table["whole_group"]  # The report can then measure any overlap.
        tables.append(table.assign(regime=regime, fold=pd.array([fold] * len(table), "Int64")))
    split = pd.concat(tables, ignore_index=True)
    # An adverb that is not written cannot reach training.
    split["adverb"] = split["adverb"].mask(split["role"] == "action_only")
    return SPLIT.completed(split), antonyms
