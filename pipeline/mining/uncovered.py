"""Frequent words that no cluster holds, so that the lexicon can be extended."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pipeline.config.params import Mining
from pipeline.mining.lexicon import Lexicon
from pipeline.mining.pairs import find_mentions, in_random_order, unlabelled
from pipeline.storage.schemas import UNCOVERED

MAX_WORDS = 50  # Of each kind.
EXAMPLES = 2


def uncovered_words(captions: pl.DataFrame, lexicon: Lexicon, settings: Mining) -> pl.DataFrame:
    """An UNCOVERED table, from a sample of all captions and not just those that mining parses."""
    sample = in_random_order(unlabelled(captions).select("caption").unique())
    sample = sample.head(settings.sample_captions)
    mentions = find_mentions(sample["caption"], lexicon, settings.model)
    # A verb's best example shows it with an adverb.
    mentions = mentions.sort(
        pl.col("adverb_word").is_null(), pl.col("caption").str.len_chars(), "caption"
    )
    kinds = {
        "adverb": ("adverb_word", [*lexicon.adverb_of, *lexicon.non_visual]),
        "verb": ("verb", list(lexicon.action_of)),
    }
    tables = []
    for kind, (column, covered) in kinds.items():
        words = mentions.filter(~pl.col(column).is_in(covered)).group_by(word=column)
        counts = words.agg(
            captions=pl.col("caption").n_unique(),
            examples=pl.col("caption").unique(maintain_order=True).head(EXAMPLES),
        ).sort("captions", "word", descending=[True, False])
        counts = counts.head(MAX_WORDS).with_columns(kind=pl.lit(kind), sampled=sample.height)
        tables.append(UNCOVERED.completed(counts))
    return pl.concat(tables)


def with_nearest_clusters(
    uncovered: pl.DataFrame,
    lexicon: Lexicon,
    embed: Callable[[list[str]], dict[str, NDArray[np.float32]]],
) -> pl.DataFrame:
    """Adds the `nearest_cluster`, the `nearest_word` in it, and the `cosine` of the two words."""
    clusters = {"adverb": lexicon.adverb_of, "verb": lexicon.action_of}
    words = sorted({*uncovered["word"], *lexicon.adverb_of, *lexicon.action_of})
    raw = embed(words) if uncovered.height else {}
    vectors = {word: vector / np.linalg.norm(vector) for word, vector in raw.items()}

    def nearest(kind: str, word: str) -> tuple[str | None, str | None, float | None]:
        others = sorted(clusters[kind].keys() & vectors.keys())
        if word not in vectors or not others:
            return None, None, None
        cosines = np.stack([vectors[other] for other in others]) @ vectors[word]
        best = others[cosines.argmax()]
        return clusters[kind][best], best, round(float(cosines.max()), 2)

    schema = {"nearest_cluster": pl.String, "nearest_word": pl.String, "cosine": pl.Float64}
    found = [nearest(*row) for row in uncovered.select("kind", "word").rows()]
    return uncovered.hstack(pl.DataFrame(found, schema, orient="row"))
