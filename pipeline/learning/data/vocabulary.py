"""The actions and adverbs that a model knows, in index order."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Vocabulary:
    actions: list[str]
    adverbs: list[str]
    antonyms: list[str]  # Of each adverb.

    @property
    def antonym_indices(self) -> list[int]:
        return [self.adverbs.index(antonym) for antonym in self.antonyms]

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Each once, in the order of its first adverb."""
        both = enumerate(zip(self.adverbs, self.antonyms, strict=True))
        return [pair for n, pair in both if n < self.adverbs.index(pair[1])]
