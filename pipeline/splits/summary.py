"""Says in a sentence how a task was split, for the `split` stage and `adverbs doctor`."""

import pandas as pd

from pipeline.config.params import Task
from pipeline.storage.tables import kept


def describe_split(task: Task, split: pd.DataFrame) -> str:
    """Describes the regime that has the most labels."""
    rows = kept(split)
    trained = rows[rows["fold"].isna() & (rows["role"] == "labelled")]
    labelled = trained["regime"].value_counts()
    regime = labelled.idxmax()
    rows = rows[rows["regime"] == regime]
    test = rows[rows["role"] == "test"]
    groups = test["group"].nunique()
    if folds := rows["fold"].nunique():
        text = (
            f"cross-validated: {len(test):,} rows in {groups:,} groups are tested in {folds} folds"
        )
        return text if folds == task.folds else f"{text}, since a fold needs a group of its own"
    text = (
        f"{labelled.max():,} labelled rows, {(rows['role'] == 'validation').sum():,} for "
        f"validation and {len(test):,} to test; test groups: {groups:,}"
    )
    if len(task.regimes) > 1:
        text = f"{regime} has {text}"
    if task.folds:
        text += (
            ". This is the split that came with the labels. To cross-validate instead, set the "
            "task's use_given_split to false"
        )
    return text
