"""Task II: no action is labelled with a test adverb of its own, or with that adverb's antonym."""

from collections import defaultdict

import polars as pl

from pipeline.files import fingerprint
from pipeline.params import UnseenCompositions
from pipeline.splits.videos import deal, role, shuffled_videos
from pipeline.tables import drop

Cell = tuple[str, str]  # An action, and the first by alphabet of two antonyms.
Node = tuple[int, str]  # A side of the graph (0 for actions), and a name.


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


def _choose_seen(rows: pl.DataFrame, seed: int) -> set[Cell]:
    """Halves the cells, then moves single ones while that puts more words on both sides.

    Halving cannot see that a rare adverb is missing from some of its pair's cells.
    """
    words: dict[Cell, set[Node]] = defaultdict(set)
    for action, adverb, antonym in rows.select("action", "adverb", "antonym").unique().rows():
        words[action, min(adverb, antonym)] |= {(0, action), (1, adverb)}
    seen = halve_cells(list(words), seed)
    uses: dict[Node, list[int]] = defaultdict(lambda: [0, 0])
    for cell in words:
        for word in words[cell]:
            uses[word][cell in seen] += 1

    def gain(cell: Cell) -> int:
        here, there = cell in seen, cell not in seen
        return sum((uses[w][there] == 0) - (uses[w][here] == 1) for w in words[cell])

    while gain(best := max(sorted(words), key=gain)) > 0:
        for word in words[best]:
            uses[word][best in seen] -= 1
            uses[word][best not in seen] += 1
        seen ^= {best}
    return seen


def split_compositions(rows: pl.DataFrame, task: UnseenCompositions) -> dict[str, pl.DataFrame]:
    seen = _choose_seen(rows, task.seed)
    cells = rows.select("action", pl.min_horizontal("adverb", "antonym")).rows()
    rows = rows.with_columns(is_seen=pl.Series([cell in seen for cell in cells]))
    unseen = rows.filter(~pl.col("is_seen"))
    videos = shuffled_videos(unseen, task.seed)
    is_test, videos = deal(videos, unseen.height / 2)
    is_validation, _ = deal(videos, task.validation * unseen.height)
    # Training on these would show the model a test video.
    rows = drop(rows, (is_test | is_validation) & pl.col("is_seen"), "seen_pair_in_held_out_video")
    roles = role("action_only", test=is_test, validation=is_validation, labelled=pl.col("is_seen"))
    return {"half_of_pairs": rows.with_columns(roles)}
