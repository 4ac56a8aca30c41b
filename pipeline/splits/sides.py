"""Giving whole groups to the sides of a split. Every split goes through here, so none can leak."""

import polars as pl

from pipeline.storage.files import fingerprint
from pipeline.storage.tables import drop

Groups = list[tuple[str, int]]  # Each with its number of rows.
LEAST_GROUPS_TO_SPARE_ONE = 3  # For validation.
_SPLIT = pl.col("split")


def honour_given_split(rows: pl.DataFrame, allow_overlap: bool) -> pl.DataFrame:
    """A user's test rows stay as given. Other rows of their groups would leak, and are dropped."""
    if rows["split"].n_unique() == 1:  # As from a lone test.csv, which divides nothing.
        return rows.with_columns(split=pl.lit(None, pl.String))
    if allow_overlap:
        group = pl.col("group")
        is_torn = _SPLIT.n_unique().over(group) > 1
        apart = pl.format("{} ({})", group, _SPLIT.fill_null("train"))
        return rows.with_columns(group=pl.when(is_torn).then(apart).otherwise(group))
    for side in ("test", "validation"):
        is_on_side = _SPLIT.eq_missing(side)
        rows = drop(
            rows,
            is_on_side.any().over("group") & ~is_on_side & _SPLIT.ne_missing("test"),
            f"group_in_{side}",
        )
    return rows


def shuffled_groups(rows: pl.DataFrame, seed: int) -> Groups:
    """Ordered by hash, which no library update can change."""
    counts = rows.group_by("group").len().rows()
    return sorted(counts, key=lambda group: fingerprint(seed, group[0]))


def take_groups(groups: Groups, wanted_rows: float) -> set[str]:
    """From the front, as near as can be to `wanted_rows`, and at least one if any are wanted."""
    taken: set[str] = set()
    total = 0
    for group, rows in groups:
        if (taken or not wanted_rows) and total + rows / 2 > wanted_rows:
            break
        taken.add(group)
        total += rows
    return taken


def is_among(groups: set[str]) -> pl.Expr:
    return pl.col("group").is_in(list(groups))


def hold_out(
    side: str, rows: pl.DataFrame, groups: Groups, wanted_rows: float
) -> tuple[pl.Expr, Groups]:
    """The groups that a user gave to `side`, and some of `groups` for datasets that give it none.

    Returns a test for the rows of that side, and the groups left.
    """
    given = set(rows.filter(split=side)["group"])
    undivided = rows.filter(~_SPLIT.eq_missing(side).any().over("dataset"))
    free = set(undivided["group"]) - given
    if side == "test":  # Rows marked for training are tested only if nothing else can be.
        unmarked = free - set(rows.drop_nulls("split")["group"])
        free = (
            unmarked if unmarked or given else free - set(rows.filter(split="validation")["group"])
        )
    elif len(groups) < LEAST_GROUPS_TO_SPARE_ONE:
        free = set()
    candidates = [group for group in groups if group[0] in free]
    taken = given | take_groups(candidates, wanted_rows * (undivided.height / max(rows.height, 1)))
    return is_among(taken), [group for group in groups if group[0] not in taken]


def role(otherwise: str, **conditions: pl.Expr) -> pl.Expr:
    """The `role` column: the first name whose condition holds."""
    choices = [pl.when(condition).then(pl.lit(name)) for name, condition in conditions.items()]
    return pl.coalesce(*choices, pl.lit(otherwise)).alias("role")
