"""Assigns whole groups to the folds of cross-validation, so that the folds are alike.

An adverb that is common in one fold is rare in that fold's training rows. A model that follows
those counts is then wrong more often than chance, which pulls the pooled score down.

Each group is a vector of counts, such as its rows of each adverb, and a fold is the sum of its
groups. The folds are most alike when their squared lengths have the smallest total, so a group
belongs in the fold with which it has the smallest dot product. Sizes: G groups, K folds, C counts.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipeline.splits.sides import shuffled_groups

# Groups are assigned this many at a time, so that the work grows in proportion to their number.
GROUPS_PER_BLOCK = 200
# Weights are whole numbers, so that sums are exact and every machine gets the same folds.
WEIGHT_SCALE = 1_000_000

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


def _counts(rows: pd.DataFrame) -> tuple[pd.Series, Floats]:
    """The counts that are not 0, indexed by group and count, and the C weights of the counts."""
    pair = rows["adverb"].where(rows["adverb"] < rows["antonym"], rows["antonym"])
    sign = np.where(rows["adverb"] == pair, 1, -1)
    # An error in a rare adverb's count matters more, because every adverb weighs alike in a score.
    adverb_rows = rows["adverb"].map(rows["adverb"].value_counts())
    pair_rows = pair.map(pair.value_counts())
    kinds = [  # What is counted, what each row adds to it, and its weight.
        ([rows["adverb"]], 1, 64 / adverb_rows),
        # If an adverb has a row to spare, its antonym's spare row goes to the same fold.
        ([pair], sign, 8 / pair_rows),
        ([rows["action"], rows["adverb"]], 1, 4 / pair_rows),
        ([rows["action"], pair], sign, 4 / pair_rows),
        ([np.zeros(len(rows))], 1, 1 / len(rows)),
    ]
    tables = []
    first_count = 0
    for keys, value, weight in kinds:
        count = first_count + rows.groupby(keys).ngroup()
        tables.append(rows[["group"]].assign(count=count, value=value, weight=weight))
        first_count = count.max() + 1
    table = pd.concat(tables)
    weights = np.ceil(WEIGHT_SCALE * table.groupby("count")["weight"].first().to_numpy())
    return table.groupby(["group", "count"])["value"].sum(), weights


def _assign(products: Floats, with_folds: Floats, is_first_block: bool) -> Indices:
    """Each group's fold, from its dot products with the others (G x G) and the folds (G x K)."""
    groups, folds = with_folds.shape
    every = np.arange(groups)
    fold = np.empty(groups, np.intp)
    for group in every:
        # The first groups get a fold each and no fold is ever emptied, so all folds are used.
        fold[group] = group if is_first_block and group < folds else with_folds[group].argmin()
        with_folds[:, fold[group]] += products[group]

    def move(group: int, target: int) -> None:
        with_folds[:, fold[group]] -= products[group]
        with_folds[:, target] += products[group]
        fold[group] = target

    while True:
        # Half of the change in the total, if a group moves to a fold or swaps with another group.
        moves = with_folds + (products.diagonal() - with_folds[every, fold])[:, None]
        swaps = moves[:, fold] + moves[:, fold].T - 2 * products
        moves[np.bincount(fold)[fold] == 1] = 0
        if moves.min() < 0:
            move(*divmod(int(moves.argmin()), folds))
        elif swaps.min() < 0:
            one, other = divmod(int(swaps.argmin()), groups)
            vacated = fold[one]
            move(one, fold[other])
            move(other, vacated)
        else:
            return fold


def assign_folds(rows: pd.DataFrame, folds: int, seed: int) -> list[set[str]]:
    """The groups of each fold. With fewer groups than `folds`, each group is a fold."""
    sizes = shuffled_groups(rows, seed)
    order = sorted(sizes, key=lambda group: -sizes[group])  # Small groups then fill the gaps.
    position = {group: index for index, group in enumerate(order)}
    counts, weights = _counts(rows.assign(group=rows["group"].map(position)))
    totals = np.zeros((min(folds, len(order)), len(weights)))
    assigned: list[set[str]] = [set() for _ in totals]
    for first in range(0, len(order), GROUPS_PER_BLOCK):
        block = counts.loc[first : first + GROUPS_PER_BLOCK - 1].unstack(fill_value=0)
        vectors = block.to_numpy(float)
        used = block.columns.to_numpy()
        weighted = vectors * weights[used]
        chosen = _assign(weighted @ vectors.T, weighted @ totals[:, used].T, first == 0)
        for index, vector, fold in zip(block.index, vectors, chosen, strict=True):
            totals[fold, used] += vector
            assigned[fold].add(order[index])
    return assigned
