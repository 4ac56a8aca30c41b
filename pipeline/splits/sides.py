"""Gives whole groups to the sides of a split. All our own splits use this, so that none leaks."""

import pandas as pd

from pipeline.storage.files import fingerprint
from pipeline.storage.tables import drop

GroupSizes = dict[str, int]  # The number of rows in each group. Their order matters.
MIN_GROUPS_FOR_VALIDATION = 3


def without_given_split(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(split=pd.Series(index=rows.index, dtype="str"))


def honour_given_split(rows: pd.DataFrame, allow_overlap: bool) -> pd.DataFrame:
    """Keeps a user's test rows as given, and drops the rows of their groups that would leak.

    With `allow_overlap`, a group that lies on several sides becomes one group for each side.
    """
    split = rows["split"]
    if split.nunique(dropna=False) == 1:  # A lone test.csv, for example, divides nothing.
        return without_given_split(rows)
    if allow_overlap:
        is_divided = split.groupby(rows["group"]).transform("nunique", dropna=False) > 1
        group_on_side = rows["group"] + " (" + split.fillna("train") + ")"
        return rows.assign(group=rows["group"].mask(is_divided, group_on_side))
    for side in ("test", "validation"):
        shares_group = rows["group"].isin(rows.loc[split == side, "group"])
        rows = drop(rows, shares_group & ~split.isin([side, "test"]), f"group_in_{side}")
    return rows


def shuffled_groups(rows: pd.DataFrame, seed: int) -> GroupSizes:
    """The groups in the order of their hashes, which no library update can change."""
    sizes = rows["group"].value_counts().to_dict()
    return {group: sizes[group] for group in sorted(sizes, key=lambda g: fingerprint(seed, g))}


def take_groups(groups: GroupSizes, wanted_rows: float) -> set[str]:
    """The first groups, up to about `wanted_rows` rows. At least one, if any rows are wanted."""
    taken: set[str] = set()
    total = 0
    for group, size in groups.items():
        if (taken or not wanted_rows) and total + size / 2 > wanted_rows:
            break
        taken.add(group)
        total += size
    return taken


def hold_out(
    side: str, rows: pd.DataFrame, groups: GroupSizes, wanted_rows: float
) -> tuple[set[str], GroupSizes]:
    """The groups for `side`, and the rest of `groups`.

    The side gets the groups that the user marked for it. Datasets with no such mark add their
    share of `wanted_rows`, from the front of `groups`.
    """

    def groups_where(condition: pd.Series) -> set[str]:
        return set(rows.loc[condition, "group"].unique())

    is_marked = rows["split"] == side
    in_unmarked_dataset = ~rows["dataset"].isin(rows.loc[is_marked, "dataset"].unique())
    given = groups_where(is_marked)
    free = groups_where(in_unmarked_dataset) - given
    if side == "test":
        unmarked = free - groups_where(rows["split"].notna())
        if unmarked or given:
            free = unmarked
        else:  # Rows marked for training are tested only if nothing else can be.
            free -= groups_where(rows["split"] == "validation")
    elif len(groups) < MIN_GROUPS_FOR_VALIDATION:
        free = set()
    candidates = {group: size for group, size in groups.items() if group in free}
    share = in_unmarked_dataset.sum() / max(len(rows), 1)
    taken = given | take_groups(candidates, wanted_rows * share)
    return taken, {group: size for group, size in groups.items() if group not in taken}


def with_roles(
    rows: pd.DataFrame, test: set[str], validation: set[str], is_labelled: pd.Series
) -> pd.DataFrame:
    """Adds `role`. Outside the `test` and `validation` groups it is labelled or action-only."""
    role = pd.Series("action_only", index=rows.index, dtype="str").case_when(
        [
            (rows["group"].isin(test), "test"),
            (rows["group"].isin(validation), "validation"),
            (is_labelled, "labelled"),
        ]
    )
    return rows.assign(role=role)
