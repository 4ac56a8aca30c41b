"""Verbs and the adverbs that modify them (section 4.1 of the paper)."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from pipeline.captions.parsing import parse_captions
from pipeline.tables import PAIRS, kept

# These deny the verb although the parser calls them ordinary adverbs.
NEAR_NEGATIONS = {"barely", "hardly", "scarcely", "neither"}


@dataclass(frozen=True)
class Parse:
    """A caption's tokens, which the methods name by position."""

    words: list[str]
    lemmas: list[str]
    tags: list[str]
    relations: list[str]
    heads: list[int]

    def children(self, token: int, relation: str) -> list[int]:
        return [
            child
            for child, head in enumerate(self.heads)
            if head == token and self.relations[child] == relation
        ]

    def adverbs(self, token: int, relation: str = "advmod") -> Iterator[int]:
        """The adverb children, and those joined to them: "slowly and carefully"."""
        for child in self.children(token, relation):
            if self.tags[child] == "ADV":
                yield child
                yield from self.adverbs(child, "conj")

    def is_negated(self, token: int) -> bool:
        if self.children(token, "neg"):
            return True
        for child in self.children(token, "advmod") + self.children(token, "preconj"):
            word = self.words[child]
            if word in NEAR_NEGATIONS or (word == "longer" and self.children(child, "neg")):
                return True
        head, relation = self.heads[token], self.relations[token]
        if relation == "pcomp":
            return self.words[head] == "without"
        # "Does not run or jump" denies both, but "does not run and jumps" only the first.
        joined_by_or = any(self.words[cc] in ("or", "nor") for cc in self.children(head, "cc"))
        return relation == "conj" and joined_by_or and self.is_negated(head)

    def pairs(self) -> Iterator[tuple[str, str, bool]]:
        """Each verb's lemma, an adverb of it, and whether the caption denies them."""
        for verb, tag in enumerate(self.tags):
            if tag == "VERB":
                for adverb in self.adverbs(verb):
                    negated = self.is_negated(verb) or self.is_negated(adverb)
                    yield self.lemmas[verb], self.words[adverb], negated


def mine_pairs(captions: pl.DataFrame, model: str) -> pl.DataFrame:
    """A PAIRS table from a CAPTIONS table, with negated pairs as dropped. Ready labels pass."""
    is_labelled = pl.col("action").is_not_null()
    ready = kept(captions).filter(is_labelled)
    captions = kept(captions).filter(~is_labelled).drop("verb", "adverb_word", "dropped")
    if captions.is_empty():
        return ready
    found = pl.DataFrame(
        [
            (caption, verb, adverb, "negated" if negated else None)
            for parses in parse_captions(captions["caption"], model)
            for caption, *columns in parses.iter_rows()
            for verb, adverb, negated in Parse(*columns).pairs()
        ],
        schema=dict.fromkeys(["caption", "verb", "adverb_word", "dropped"], pl.String),
        orient="row",
    )
    mined = captions.join(found, on="caption", maintain_order="left_right")
    return pl.concat([ready, mined.select(*PAIRS.columns)])
