"""Which captions are worth parsing: most hold no word that could be one of our adverbs."""

import re
from collections.abc import Iterable

import polars as pl

from pipeline.mining.grammar import PARTICLES

_DETERMINERS = "a an the his her its their my your our some another each every these those"
# "In" and "on" are in half of all captions, nearly always before a noun. As adverbs they come
# before punctuation, an adverb in -ly, a participle, or one of these.
_NO_NOUN_STARTS_WITH = (
    "about above across after again against along and around as at away because before behind "
    "below beside between but by close down during for from he here in inside into is it it's "
    "like near next of off on once onto or out outside over past she so than then there they "
    "through to together too toward towards under until up when where whereas which while whilst "
    "who with within without"
)


def _any_of(words: Iterable[str]) -> str:
    return rf"(?:{'|'.join(map(re.escape, sorted(words)))})\b"


def may_hold_adverb(caption: pl.Expr, adverbs: Iterable[str]) -> pl.Expr:
    words = set(adverbs)
    not_a_noun = rf"{_any_of(_NO_NOUN_STARTS_WITH.split())}|\w+(?:ly|ing|ed)\b"
    before_noun = rf"\b{_any_of(PARTICLES)} {_any_of([*_DETERMINERS.split(), 'of'])}"
    patterns = [rf"\b{_any_of(rare)}" for rare in [words - {"in", "on"}] if rare]
    if common := words & {"in", "on"}:
        patterns.append(rf"\b{_any_of(common)} ?(?:$|[^\w ]|{not_a_noun})")
    text = caption.str.to_lowercase().str.replace_all(before_noun, "the")
    return text.str.contains("|".join(patterns))
