"""Verbs and the adverbs that modify them, in one caption's parse (section 4.1 of the paper)."""

from collections.abc import Iterator
from dataclasses import dataclass

# Each of these can be an adverb, a preposition or half of a phrasal verb.
PARTICLES = frozenset({"in", "on", "up", "down", "out", "off"})
# Where a thing is, the action is too: "throws an axe at a tree outside".
_PLACES = frozenset({"outside", "outdoors", "outdoor", "inside", "indoors", "indoor"})
# The second half of "up and down" or "back and forth" would contradict the first.
_DIRECTIONS = PARTICLES | {"back", "forth", "forward", "forwards", "backward", "backwards"}
# These deny the verb although the parser calls them ordinary adverbs.
_NEAR_NEGATIONS = frozenset({"barely", "hardly", "scarcely", "neither"})


@dataclass(frozen=True)
class Parse:
    """A caption's tokens, which the methods name by position."""

    words: list[str]
    lemmas: list[str]
    tags: list[str]
    relations: list[str]
    heads: list[int]

    def children(self, token: int, *relations: str) -> list[int]:
        return [
            child
            for child, head in enumerate(self.heads)
            if head == token and self.relations[child] in relations
        ]

    def verbs(self) -> list[int]:
        return [token for token, tag in enumerate(self.tags) if tag == "VERB"]

    def pairs(self) -> Iterator[tuple[int, int]]:
        """Each verb with each of its adverbs."""
        for token in range(len(self.words)):
            if (verb := self._verb_of(token)) is not None:
                yield verb, token

    def _verb_of(self, token: int) -> int | None:
        word, head, relation = self.words[token], self.heads[token], self.relations[token]
        if relation == "neg" or self.children(token, "pobj", "pcomp"):  # "Runs up the hill".
            return None
        if relation == "conj" and self.tags[head] != "VERB":  # "Slowly and carefully".
            is_manner = self.tags[token] == "ADV" and word not in _DIRECTIONS
            return self._verb_of(head) if is_manner else None
        if word in _PLACES and relation in ("advmod", "pcomp"):
            while self.tags[head] not in ("VERB", "AUX") and head != self.heads[head]:
                head = self.heads[head]
        if self.tags[head] != "VERB" or head == token:
            return None
        if word in PARTICLES:
            is_phrasal = any(thing > token for thing in self.children(head, "dobj"))
            if is_phrasal or self.words[token + 1 : token + 2] == ["of"]:
                return None  # "Picks up a ball", "falls out of a boat".
        if relation in ("prt", "prep"):  # "Runs out", "sits inside of a tent".
            return head if word in PARTICLES | _PLACES or self.tags[token] == "ADV" else None
        return head if relation == "advmod" or self.tags[token] == "ADV" else None

    def is_negated(self, token: int, despite: int | None = None) -> bool:
        """`despite` is a word that cannot deny itself: "barely moves" is a manner of moving."""
        for child in self.children(token, "neg", "advmod", "preconj", "nsubj"):
            word = self.words[child]
            before = [self.words[other] for other in self.children(child, "neg", "det")]
            if child != despite and (
                self.relations[child] == "neg"
                or word in (*_NEAR_NEGATIONS, "nobody")
                or ("no" in before and word != "matter")  # "No longer", "no one".
            ):
                return True
        head, relation = self.heads[token], self.relations[token]
        if relation == "pcomp":
            return self.words[head] == "without"
        # "Does not run or jump" denies both, but "does not run and jumps" only the first.
        joined_by_or = any(self.words[cc] in ("or", "nor") for cc in self.children(head, "cc"))
        return relation == "conj" and joined_by_or and self.is_negated(head)

    def denies(self, verb: int, adverb: int) -> bool:
        return self.is_negated(verb, despite=adverb) or self.is_negated(adverb)
