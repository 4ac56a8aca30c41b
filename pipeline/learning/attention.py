"""What every trained model shares: a clip's seconds, pooled by attention that its action directs.

Sizes: B clips, T seconds, H heads, M adverbs, E embedding width.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.learning.inputs import StreamLayout
from pipeline.learning.ragged import Seconds
from pipeline.learning.vocabulary import Vocabulary
from pipeline.params import Model


@dataclass(frozen=True)
class Batch:
    seconds: Seconds
    action: Tensor  # B
    adverb: Tensor  # B; -1 in action-only rows


class VideoModel(nn.Module):
    kind: ClassVar[str]  # Its name in a saved file.
    action_vectors: Tensor
    antonym: Tensor

    def __init__(self, vocabulary: Vocabulary, streams: dict[str, int], settings: Model) -> None:
        super().__init__()
        self.vocabulary, self.streams, self.settings = vocabulary, streams, settings
        self.options: dict[str, Any] = {}  # A subclass's further arguments, as JSON.
        width, head_width = settings.width, settings.width // settings.heads
        self.layout = StreamLayout(
            list(streams.values()), settings.heads, settings.inputs == "standardised"
        )
        # All heads share these three, as in the authors' code.
        self.query = nn.Linear(head_width, head_width)
        self.key = nn.Linear(self.layout.head_channels, head_width)
        self.value = nn.Linear(self.layout.head_channels, head_width)
        self.output = nn.Linear(width, width)
        self.register_buffer("action_vectors", torch.zeros(len(vocabulary.actions), width))
        self.register_buffer("antonym", torch.tensor(vocabulary.antonym_indices), persistent=False)

    def text_for_step(self) -> Any:
        """What the rows of a training step share."""

    def text_for_scoring(self) -> Any:
        return self.text_for_step()

    def scores(self, batch: Batch, text: Any) -> Tensor:
        """B x M, at each clip's own action; higher is likelier."""
        raise NotImplementedError

    def attention(self, batch: Batch) -> Tensor:
        """B x H x T. The query is pulled through the key projection, so no second is projected.

        The key's bias adds the same to every second's score, and the softmax removes it.
        """
        queries = self.query(self.action_vectors.unflatten(1, (self.settings.heads, -1)))
        pulled = queries @ self.key.weight / math.sqrt(self.key.out_features)
        return batch.seconds.scores(pulled.index_select(0, batch.action)).softmax(dim=-1)

    def pool(self, batch: Batch, attention: Tensor, dropout: bool = False) -> Tensor:
        """f(x, a), B x E. Time is pooled before the value projection, which is linear."""
        weights = functional.dropout(attention, self.settings.dropout, training=dropout)
        pooled = batch.seconds.weighted_sums(weights)
        # After dropout the weights no longer add up to one, and the bias must follow them.
        bias = weights.sum(dim=-1, keepdim=True) * self.value.bias
        values = functional.linear(pooled, self.value.weight) + bias
        return self.output(values.mT.flatten(1))  # The authors' checkpoints interleave the heads.

    def embed(self, batch: Batch, dropout: bool = False) -> Tensor:
        return self.pool(batch, self.attention(batch), dropout)
