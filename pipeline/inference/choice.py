"""Which of a task's runs is the saved model. Importing this module does not import torch."""

from collections import Counter
from typing import Any

import pandas as pd

from pipeline.config.params import Saved
from pipeline.errors import UserError, unknown
from pipeline.storage.tables import kept, records

PREFERRED_METHODS = ("manner_probe", "pseudo_adverbs")


def choose_run(wanted: Saved, runs: pd.DataFrame, split: pd.DataFrame) -> dict[str, Any]:
    """The row of RUNS to save, from the first seed. No score affects this choice.

    Only a run with weights can be saved, which excludes the baselines and other models' tables.
    """
    runs = runs[runs["sha256"].notna() & runs["setting"].isna()]
    if wanted.regime:
        runs = runs[runs["regime"] == wanted.regime]
    methods = list(runs["method"].unique())
    if not methods:
        raise UserError(
            "No method was trained, so there is no model to save. Some methods need action-only "
            "rows or views. Add one that needs neither, such as manner_probe, to train.methods."
        )
    if wanted.method not in (None, *methods):
        raise unknown("saved.method", str(wanted.method), methods)
    method = wanted.method or next(
        name for name in [*PREFERRED_METHODS, *methods] if name in methods
    )
    rows = kept(split)
    labels = Counter(rows.loc[rows["role"] == "labelled", "regime"])
    return max(records(runs[runs["method"] == method]), key=lambda run: labels[run["regime"]])
