"""The text encoder's vectors for actions, adverbs and phrases."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pipeline.errors import UserError


@dataclass(frozen=True)
class Words:
    vector_of: dict[str, NDArray[np.float32]]
    message_if_missing: str = (
        "text.encoder has no vector for '{}'. Rename it in the lexicon or the labels, or choose a "
        "sentence encoder."
    )

    def _vector(self, text: str) -> NDArray[np.float32]:
        if text not in self.vector_of:
            raise UserError(self.message_if_missing.format(text))
        return self.vector_of[text]

    def __call__(self, texts: Sequence[str]) -> Tensor:
        """Texts x channels."""
        return torch.from_numpy(np.stack([self._vector(text) for text in texts]))

    def only(self, texts: Sequence[str]) -> "Words":
        """The vectors that a method declares. It cannot read others, as its key omits them."""
        return Words(
            {text: self._vector(text) for text in texts},
            "A method reads the vector of '{}' without declaring it. Add it to its `texts`.",
        )

    @property
    def sha256(self) -> str:
        texts = sorted(self.vector_of)
        digest = hashlib.sha256(str(texts).encode())
        for text in texts:
            digest.update(self.vector_of[text].tobytes())
        return digest.hexdigest()
