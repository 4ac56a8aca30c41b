"""Lists frequent words that are in no cluster, so that users can extend the lexicon."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from pipeline.mining.lexicon import Lexicon
from pipeline.mining.pairs import Miner
from pipeline.storage.schemas import UNCOVERED
from pipeline.storage.tables import frame_of

MAX_WORDS_PER_KIND = 50
EXAMPLES_PER_WORD = 2


def uncovered_words(miner: Miner, lexicon: Lexicon) -> pd.DataFrame:
    """Returns an UNCOVERED table, from a sample that includes captions with no known adverb."""
    mentions, sample_size = miner.sample_mentions()
    # The best examples are short, and show a verb with an adverb.
    mentions = mentions.assign(
        lacks_adverb=mentions["adverb_word"].isna(), length=mentions["caption"].str.len()
    ).sort_values(["lacks_adverb", "length", "caption"])
    kinds = {
        "adverb": ("adverb_word", [*lexicon.adverb_of, *lexicon.non_visual]),
        "verb": ("verb", list(lexicon.action_of)),
    }
    rows = []
    for kind, (column, covered) in kinds.items():
        uses = mentions[~mentions[column].isin(covered)].drop_duplicates([column, "caption"])
        counts = uses.groupby(column).size().sort_values(ascending=False, kind="stable")
        for word, count in counts.head(MAX_WORDS_PER_KIND).items():
            examples = uses.loc[uses[column] == word, "caption"].head(EXAMPLES_PER_WORD)
            rows.append((kind, word, count, sample_size, examples.tolist()))
    return UNCOVERED.of(rows)


def with_nearest_clusters(
    uncovered: pd.DataFrame,
    lexicon: Lexicon,
    embed: Callable[[list[str]], dict[str, NDArray[np.float32]]],
) -> pd.DataFrame:
    """Adds the `nearest_cluster`, the `nearest_word` in it, and the `cosine` of the two words."""
    clusters = {"adverb": lexicon.adverb_of, "verb": lexicon.action_of}
    words = sorted({*uncovered["word"], *lexicon.adverb_of, *lexicon.action_of})
    raw = {} if uncovered.empty else embed(words)
    vectors = {word: vector / np.linalg.norm(vector) for word, vector in raw.items()}

    def nearest(kind: str, word: str) -> tuple[str | None, str | None, float | None]:
        others = sorted(clusters[kind].keys() & vectors.keys())
        if word not in vectors or not others:
            return None, None, None
        cosines = np.stack([vectors[other] for other in others]) @ vectors[word]
        best = others[cosines.argmax()]
        return clusters[kind][best], best, round(float(cosines.max()), 2)

    columns = {"nearest_cluster": pa.string(), "nearest_word": pa.string(), "cosine": pa.float64()}
    neighbours = frame_of(map(nearest, uncovered["kind"], uncovered["word"]), columns)
    return uncovered.assign(**neighbours.set_axis(uncovered.index))
