"""Task II: no action is labelled with a test adverb of its own, or with that adverb's antonym."""

from collections import defaultdict
from functools import partial

import polars as pl

from pipeline.config.params import UnseenCompositions
from pipeline.splits.sides import hold_out, is_among, role, shuffled_groups
from pipeline.storage.files import fingerprint
from pipeline.storage.tables import drop

Cell = tuple[str, str]  # An action, and the first by alphabet of two antonyms.
Node = tuple[int, str]  # A side of the graph (0 for actions), and a name.
MAX_MOVES = 500


def halve_cells(cells: list[Cell], seed: int) -> set[Cell]:
    """Half of the cells, and half, to within one, of each action's and each antonym pair's.

    Cells are the edges of a bipartite graph. A trail that takes every other edge is fair to the
    nodes it passes through. Trails start at nodes of odd degree while there are any, so each of
    those ends one trail; the trails left are cycles of even length, and so fair to all.
    """
    edges: dict[Node, list[Cell]] = defaultdict(list)
    for cell in sorted(cells, key=lambda cell: fingerprint(seed, cell)):
        for node in enumerate(cell):
            edges[node].append(cell)
    halves: tuple[set[Cell], set[Cell]] = (set(), set())

    def follow_trail(node: Node) -> None:
        half = int(len(halves[1]) < len(halves[0]))
        while edges[node]:
            cell = edges[node].pop()
            halves[half].add(cell)
            node, half = (1 - node[0], cell[1 - node[0]]), 1 - half
            edges[node].remove(cell)

    for node in edges:
        if len(edges[node]) % 2:
            follow_trail(node)
    for node in edges:
        follow_trail(node)
    return halves[0]


def choose_seen(rows: pl.DataFrame, seed: int) -> set[Cell]:
    """Halves the cells, then moves some until each word with two cells is on both sides.

    Halving cannot see that a rare adverb is missing from some of its pair's cells. Mending that is
    a satisfiability problem, and a random walk solves one as small as this.
    """
    cells_of: dict[Node, set[Cell]] = defaultdict(set)
    for action, adverb, antonym in sorted(set(rows["action", "adverb", "antonym"].rows())):
        for word in enumerate((action, adverb)):
            cells_of[word].add((action, min(adverb, antonym)))
    seen = halve_cells(sorted(set().union(*cells_of.values())), seed)
    shared = [cells for cells in cells_of.values() if len(cells) > 1]
    best, fewest = seen, len(shared)
    for step in range(MAX_MOVES):
        one_sided = [cells for cells in shared if cells <= seen or cells.isdisjoint(seen)]
        if len(one_sided) < fewest:
            best, fewest = seen, len(one_sided)
        if not one_sided:
            break
        seen = seen ^ {min(set().union(*one_sided), key=partial(fingerprint, seed, step))}
    return best


def _a_group_for_each_word(rows: pl.DataFrame, order: list[str]) -> set[str]:
    place = pl.col("group").replace_strict(order, range(len(order)), return_dtype=pl.Int64)
    firsts = (rows.group_by(kind).agg(place.min())["group"] for kind in ("action", "adverb"))
    return {order[first] for column in firsts for first in column}


def split_compositions(rows: pl.DataFrame, task: UnseenCompositions) -> dict[str, pl.DataFrame]:
    seen = choose_seen(rows, task.seed)
    cells = rows.select("action", pl.min_horizontal("adverb", "antonym")).rows()
    rows = rows.with_columns(is_seen=pl.Series([cell in seen for cell in cells]))
    unseen = rows.filter(~pl.col("is_seen"))
    # Chance would leave some rare words unlabelled or untested, so each is promised a group.
    order = [group for group, _ in shuffled_groups(rows, task.seed)]
    may_train = rows.filter("is_seen", pl.col("split").fill_null("train") == "train")
    free = unseen.filter(~is_among(_a_group_for_each_word(may_train, order[::-1])))
    for_test = _a_group_for_each_word(free, order)
    groups = sorted(shuffled_groups(free, task.seed), key=lambda group: group[0] not in for_test)
    is_test, groups = hold_out("test", rows, groups, unseen.height / 2)
    is_validation, _ = hold_out("validation", rows, groups, task.validation * unseen.height)
    # Training on these would show the model a test video.
    rows = drop(rows, (is_test | is_validation) & pl.col("is_seen"), "seen_pair_in_held_out_video")
    roles = role("action_only", test=is_test, validation=is_validation, labelled=pl.col("is_seen"))
    return {task.regimes[0]: rows.with_columns(roles)}
