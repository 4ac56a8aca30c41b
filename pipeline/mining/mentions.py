"""Finds the verbs in a parsed caption, each with its adverbs."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from pipeline.mining.grammar import Parse
from pipeline.mining.imperatives import imperative_pairs
from pipeline.mining.lexicon import Lexicon
from pipeline.mining.parsing import CAPTIONS_PER_SHARD
from pipeline.storage.tables import frame_of, records


class Mention(NamedTuple):
    """A verb with one of its adverbs, or a verb that has no adverb.

    The two indexes count the caption's words as spaces divide them, which is how they are timed.
    """

    caption: str
    verb: str
    adverb_word: str | None
    dropped: str | None
    verb_index: int
    adverb_index: int


_COLUMNS = dict(zip(Mention._fields, [pa.string()] * 4 + [pa.int64()] * 2, strict=True))


def _reason_to_drop(parse: Parse, verb: int, adverb: int, lexicon: Lexicon) -> str | None:
    if parse.is_negated(verb, except_by=adverb) or parse.is_negated(adverb):
        return "negated"
    if parse.is_no_manner(verb, adverb):
        return "not_a_manner"
    # The published annotations keep "walks in and out", "pulls up" and "inside of a car".
    is_strict = not lexicon.is_published
    if parse.goes_both_ways(adverb) and (is_strict or parse.words[adverb] in ("up", "down")):
        return "both_ways"
    is_doubtful = (
        parse.is_relative_to_a_thing(adverb)
        or parse.is_upside_down(adverb)
        or parse.lacks_its_object(verb, adverb)
    )
    return "not_a_manner" if is_strict and is_doubtful else None


def mentions_in(caption: str, parse: Parse, lexicon: Lexicon) -> Iterator[Mention]:
    word_ends = list(accumulate(map(len, caption.lower().split())))
    token_starts = accumulate(map(len, parse.words), initial=0)
    word_of = [min(bisect_right(word_ends, start), len(word_ends) - 1) for start in token_starts]
    parsed = list(parse.pairs())
    imperatives = imperative_pairs(parse, lexicon, {adverb: verb for verb, adverb in parsed[::-1]})
    pairs = [(verb, adverb) for verb, adverb in parsed if adverb not in imperatives]
    pairs = sorted([*pairs, *((verb, adverb) for adverb, verb in imperatives.items())])
    verbs = [token for token, tag in enumerate(parse.tags) if tag == "VERB"]
    for verb in sorted({*verbs, *imperatives.values()}):
        lemma = lexicon.lemma_of(parse.words[verb], parse.lemmas[verb])
        if verb in imperatives.values():
            lemma = parse.words[verb]
        adverbs = [adverb for head, adverb in pairs if head == verb]
        for adverb in adverbs:
            word = lexicon.adverb_forms.get(parse.words[adverb], parse.words[adverb])
            dropped = _reason_to_drop(parse, verb, adverb, lexicon)
            yield Mention(caption, lemma, word, dropped, word_of[verb], word_of[adverb])
        if not adverbs and not parse.is_negated(verb):
            yield Mention(caption, lemma, None, None, word_of[verb], word_of[verb])


def mention_table(parses: pd.DataFrame, lexicon: Lexicon) -> pd.DataFrame:
    """Returns the mentions in a PARSES table, with the columns of `Mention`."""

    def mentions() -> Iterator[Mention]:
        # Parses are large as Python objects, so only a few are converted at a time.
        for first in range(0, len(parses), CAPTIONS_PER_SHARD):
            for row in records(parses.iloc[first : first + CAPTIONS_PER_SHARD]):
                caption = row.pop("caption")
                yield from mentions_in(caption, Parse(**row), lexicon)

    return frame_of(mentions(), _COLUMNS)
