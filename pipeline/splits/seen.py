"""Task I: the training and test rows are drawn from the same action-adverb pairs."""

import pandas as pd

from pipeline.config.params import SeenCompositions
from pipeline.splits.sides import GroupSizes, hold_out, shuffled_groups, take_groups, with_roles
from pipeline.storage.tables import drop


def _by_fraction(
    rows: pd.DataFrame,
    task: SeenCompositions,
    training: GroupSizes,
    test: set[str],
    validation: set[str],
) -> dict[str, pd.DataFrame]:
    """All labelled fractions share one test set, and each labelled set lies inside the next."""
    regimes = {}
    for regime, fraction in zip(task.regimes, task.labelled, strict=True):
        labelled = take_groups(training, fraction * sum(training.values()))
        regimes[regime] = with_roles(rows, test, validation, rows["group"].isin(labelled))
    return regimes


def split_seen(rows: pd.DataFrame, task: SeenCompositions) -> dict[str, pd.DataFrame]:
    """One split, in which every pair of the test set also occurs in the training videos."""
    groups = shuffled_groups(rows, task.seed)
    test, groups = hold_out("test", rows, groups, task.test * len(rows))
    validation, training = hold_out("validation", rows, groups, task.validation * len(rows))
    is_training = ~rows["group"].isin(test | validation)
    pair_is_trained = is_training.groupby([rows["action"], rows["adverb"]]).transform("any")
    rows = drop(rows, ~pair_is_trained, "pair_not_in_training")
    return _by_fraction(rows, task, training, test, validation)


def split_fold(
    rows: pd.DataFrame, task: SeenCompositions, test: set[str]
) -> dict[str, pd.DataFrame]:
    """Tests every row of the `test` groups, even one whose pair is in no other group."""
    groups = shuffled_groups(rows, task.seed)
    training = {group: size for group, size in groups.items() if group not in test}
    return _by_fraction(rows, task, training, test, validation=set())
