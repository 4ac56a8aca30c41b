"""Chooses the captions that are worth parsing. Most have no adverb from the lexicon."""

import re
from collections.abc import Iterable

import pandas as pd

from pipeline.mining.grammar import PARTICLES

_DETERMINERS = "a an the his her its their my your our some another each every these those"
# "In" and "on" are very common, and nearly always come before a noun. As adverbs, they come
# before punctuation, a word that ends in -ly, a participle, or one of these words.
_WORDS_AFTER_AN_ADVERB = (
    "about above across after again against along and around as at away because before behind "
    "below beside between but by close down during for from he here in inside into is it it's "
    "like near next of off on once onto or out outside over past she so than then there they "
    "through to together too toward towards under until up when where whereas which while whilst "
    "who with within without"
)


def _any_of(words: Iterable[str]) -> str:
    return rf"(?:{'|'.join(map(re.escape, sorted(words)))})\b"


def may_hold_adverb(captions: pd.Series, adverbs: Iterable[str]) -> pd.Series:
    """Marks the captions with one of `adverbs` in a place where it could be an adverb."""
    words = set(adverbs)
    patterns = []
    if rare := words - {"in", "on"}:
        patterns.append(rf"\b{_any_of(rare)}")
    if common := words & {"in", "on"}:
        not_a_noun = rf"{_any_of(_WORDS_AFTER_AN_ADVERB.split())}|\w+(?:ly|ing|ed)\b"
        patterns.append(rf"\b{_any_of(common)} ?(?:$|[^\w ]|{not_a_noun})")
    preposition = rf"\b{_any_of(PARTICLES)} {_any_of([*_DETERMINERS.split(), 'of'])}"

    def search(texts: pd.Series) -> pd.Series:
        without_prepositions = texts.str.lower().str.replace(preposition, "the", regex=True)
        return without_prepositions.str.contains("|".join(patterns))

    # pandas has a much faster search for text that is all ASCII, so that text is searched apart.
    return captions.groupby(captions.str.isascii()).transform(search).astype(bool)
