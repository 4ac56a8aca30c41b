"""The text encoder's vectors of actions, adverbs and phrases, as it gave them."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pipeline.errors import UserError


@dataclass(frozen=True)
class Words:
    vector_of: dict[str, NDArray[np.float32]]

    def __call__(self, texts: list[str]) -> Tensor:
        if missing := [text for text in texts if text not in self.vector_of]:
            raise UserError(
                f"text.encoder has no vector for '{missing[0]}'. Rename it in the lexicon or the "
                "labels, or choose a sentence encoder."
            )
        return torch.from_numpy(np.stack([self.vector_of[text] for text in texts]))

    @cached_property
    def sha256(self) -> str:
        texts = sorted(self.vector_of)
        return hashlib.sha256(str(texts).encode() + self(texts).numpy().tobytes()).hexdigest()
