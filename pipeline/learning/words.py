"""The text encoder's vectors of actions, adverbs and phrases, as it gave them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pipeline.errors import UserError


@dataclass(frozen=True)
class Words:
    vector_of: dict[str, list[float]]

    def __call__(self, texts: list[str]) -> Tensor:
        if missing := [text for text in texts if text not in self.vector_of]:
            raise UserError(
                f"text.encoder has no vector for '{missing[0]}'. Rename it in the lexicon or the "
                "labels, or choose a sentence encoder."
            )
        return torch.tensor([self.vector_of[text] for text in texts])
