"""Task II: a test row's action is never labelled with that row's adverb, or with its antonym."""

from collections import defaultdict
from functools import partial

import pandas as pd

from pipeline.config.params import UnseenCompositions
from pipeline.splits.sides import hold_out, shuffled_groups, with_roles
from pipeline.storage.files import fingerprint
from pipeline.storage.tables import drop

Cell = tuple[str, str]  # An action and an antonym pair, which is named by its first adverb, A to Z.
Node = tuple[int, str]  # 0 and an action, or 1 and an adverb.
MAX_MOVES = 500


def halve_cells(cells: list[Cell], seed: int) -> set[Cell]:
    """Half of the cells, with half (to within one) of those of each action and antonym pair.

    Cells are the edges of a bipartite graph. A trail that takes every other edge is fair to the
    nodes that it passes through. Trails start at nodes of odd degree while there are any, so each
    of those ends one trail. The trails that are left are cycles of even length, and so fair to all.
    """
    edges: dict[Node, list[Cell]] = defaultdict(list)
    for cell in sorted(cells, key=partial(fingerprint, seed)):
        for node in enumerate(cell):
            edges[node].append(cell)
    halves: tuple[set[Cell], set[Cell]] = (set(), set())

    def follow_trail(node: Node) -> None:
        half = int(len(halves[1]) < len(halves[0]))
        while edges[node]:
            cell = edges[node].pop()
            halves[half].add(cell)
            half = 1 - half
            other_end = 1 - node[0]
            node = (other_end, cell[other_end])
            edges[node].remove(cell)

    for node in edges:
        if len(edges[node]) % 2:
            follow_trail(node)
    for node in edges:
        follow_trail(node)
    return halves[0]


def _words_of(rows: pd.DataFrame) -> list[list[str]]:
    return rows[["action", "adverb", "antonym"]].to_numpy().tolist()


def choose_seen(rows: pd.DataFrame, seed: int) -> set[Cell]:
    """Halves the cells, then moves some until each word with two cells is on both sides.

    Halving cannot see that a rare adverb is missing from some of its pair's cells. Correcting that
    is a satisfiability problem, and a random walk solves one as small as this.
    """
    cells_of: dict[Node, set[Cell]] = defaultdict(set)
    for action, adverb, antonym in _words_of(rows):
        for word in enumerate((action, adverb)):
            cells_of[word].add((action, min(adverb, antonym)))
    seen = halve_cells(sorted(set().union(*cells_of.values())), seed)
    divisible = [cells for cells in cells_of.values() if len(cells) > 1]
    best = seen
    fewest_one_sided = len(divisible)
    for step in range(MAX_MOVES):
        one_sided = [cells for cells in divisible if cells <= seen or cells.isdisjoint(seen)]
        if len(one_sided) < fewest_one_sided:
            best = seen
            fewest_one_sided = len(one_sided)
        if not one_sided:
            break
        moved = min(set().union(*one_sided), key=partial(fingerprint, seed, step))
        seen = seen ^ {moved}
    return best


def _first_group_of_each_word(rows: pd.DataFrame, order: list[str]) -> set[str]:
    position = rows["group"].map({group: index for index, group in enumerate(order)})
    return {
        order[first]
        for column in ("action", "adverb")
        for first in position.groupby(rows[column]).min()
    }


def split_compositions(rows: pd.DataFrame, task: UnseenCompositions) -> dict[str, pd.DataFrame]:
    seen = choose_seen(rows, task.seed)
    cells = [(action, min(adverb, antonym)) for action, adverb, antonym in _words_of(rows)]
    is_seen = pd.Series([cell in seen for cell in cells], index=rows.index)
    unseen = rows[~is_seen]

    # A random draw would leave some rare words unlabelled or untested. So one group of each word
    # is reserved for training, and one goes to the front of the queue for the test set.
    order = list(shuffled_groups(rows, task.seed))
    may_train = rows[is_seen & (rows["split"].fillna("train") == "train")]
    free = unseen[~unseen["group"].isin(_first_group_of_each_word(may_train, order[::-1]))]
    for_test = _first_group_of_each_word(free, order)
    sizes = shuffled_groups(free, task.seed)
    groups = {group: size for group, size in sizes.items() if group in for_test} | sizes

    test, groups = hold_out("test", rows, groups, len(unseen) / 2)
    validation, _ = hold_out("validation", rows, groups, task.validation * len(unseen))
    # Training on these rows would show the model a held-out video.
    is_held_out = rows["group"].isin(test | validation)
    rows = drop(rows, is_held_out & is_seen, "seen_pair_in_held_out_video")
    return {task.regimes[0]: with_roles(rows, test, validation, is_labelled=is_seen)}
