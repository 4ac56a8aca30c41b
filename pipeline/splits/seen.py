"""Task I: every action-adverb pair of the test set also occurs in the training videos."""

import pandas as pd

from pipeline.config.params import SeenCompositions
from pipeline.splits.sides import hold_out, shuffled_groups, take_groups, with_roles
from pipeline.storage.tables import drop


def split_seen(rows: pd.DataFrame, task: SeenCompositions) -> dict[str, pd.DataFrame]:
    """All labelled fractions share one test set, and each labelled set lies inside the next."""
    groups = shuffled_groups(rows, task.seed)
    test, groups = hold_out("test", rows, groups, task.test * len(rows))
    validation, training = hold_out("validation", rows, groups, task.validation * len(rows))
    is_training = ~rows["group"].isin(test | validation)
    pair_is_trained = is_training.groupby([rows["action"], rows["adverb"]]).transform("any")
    rows = drop(rows, ~pair_is_trained, "pair_not_in_training")

    regimes = {}
    for regime, fraction in zip(task.regimes, task.labelled, strict=True):
        labelled = take_groups(training, fraction * sum(training.values()))
        regimes[regime] = with_roles(rows, test, validation, rows["group"].isin(labelled))
    return regimes
