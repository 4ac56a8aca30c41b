"""The actions and adverbs that a model knows. Importing this module does not import torch.

Sizes: N rows, M adverbs, P antonym pairs.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Vocabulary:
    """A word's index is its position in its list."""

    actions: list[str]
    adverbs: list[str]
    antonyms: list[str]  # The antonym of each adverb.

    @property
    def antonym_indices(self) -> list[int]:
        return [self.adverbs.index(antonym) for antonym in self.antonyms]

    @property
    def _pair_indices(self) -> list[tuple[int, int]]:
        return [
            (adverb, other) for adverb, other in enumerate(self.antonym_indices) if adverb < other
        ]

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Each antonym pair once, in the order of its first adverb."""
        return [(self.adverbs[first], self.adverbs[second]) for first, second in self._pair_indices]

    def margins(self, scores: "Tensor") -> "Tensor":
        """Turns M scores into P margins: each pair's first adverb minus its second."""
        firsts, seconds = zip(*self._pair_indices, strict=True)
        return scores[..., list(firsts)] - scores[..., list(seconds)]

    def signs(self, adverb: "Tensor") -> "Tensor":
        """N x P: 1 where a row has a pair's first adverb, -1 for its second, and otherwise 0."""
        firsts, seconds = adverb.new_tensor(self._pair_indices).T
        return (adverb[:, None] == firsts).float() - (adverb[:, None] == seconds).float()
