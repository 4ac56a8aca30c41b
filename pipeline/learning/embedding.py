"""Action Modifiers (Doughty et al., 2020): the video embedder f and the text embedder g.

Sizes: B clips, T seconds, H heads, C channels of a head, A actions, M adverbs, E embedding width.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.learning.bags import Bags
from pipeline.learning.inputs import StreamLayout
from pipeline.learning.ragged import Seconds
from pipeline.learning.vocabulary import Vocabulary
from pipeline.params import Model


@dataclass(frozen=True)
class Batch:
    seconds: Seconds
    action: Tensor  # B
    adverb: Tensor  # B; -1 in action-only rows


class Compositions:
    """g(a, m) for every action and adverb. One table serves all the rows of a step."""

    def __init__(self, table: Tensor) -> None:
        self.table = table  # A x M x E
        self._squares = table.square().sum(dim=-1).flatten()

    def distance(self, video: Tensor, action: Tensor, adverb: Tensor) -> Tensor:
        """B x K, from each of B videos to K compositions, given by indices that broadcast."""
        index = action * self.table.shape[1] + adverb
        bags = Bags.of_equal_size(index)
        # Expanding the square saves making B x K x E differences, which took half of a step.
        products = bags.products(self.table.flatten(0, 1), video)
        text_part = (self._squares.index_select(0, bags.entries) - 2 * products).view_as(index)
        return (text_part + video.square().sum(dim=1, keepdim=True)).clamp(min=1e-12).sqrt()

    def distance_to_all(self, video: Tensor, action: Tensor) -> Tensor:
        """B x M, from each video to its own action under every adverb."""
        adverbs = torch.arange(self.table.shape[1], device=video.device)
        return self.distance(video, action[:, None], adverbs)


class ActionModifiers(nn.Module):
    action_vectors: Tensor
    antonym: Tensor

    def __init__(self, vocabulary: Vocabulary, streams: dict[str, int], settings: Model) -> None:
        super().__init__()
        self.vocabulary, self.streams, self.settings = vocabulary, streams, settings
        width, head_width = settings.width, settings.width // settings.heads
        self.layout = StreamLayout(
            list(streams.values()), settings.heads, settings.inputs == "standardised"
        )
        # All heads share these three, as in the authors' code.
        self.query = nn.Linear(head_width, head_width)
        self.key = nn.Linear(self.layout.head_channels, head_width)
        self.value = nn.Linear(self.layout.head_channels, head_width)
        self.output = nn.Linear(width, width)
        self.modifiers = nn.Parameter(torch.eye(width).repeat(len(vocabulary.adverbs), 1, 1))
        self.register_buffer("action_vectors", torch.zeros(len(vocabulary.actions), width))
        self.register_buffer("antonym", torch.tensor(vocabulary.antonym_indices), persistent=False)

    def compositions(self) -> Compositions:
        modified = functional.linear(self.action_vectors, self.modifiers.flatten(0, 1))
        return Compositions(modified.relu().unflatten(1, (len(self.modifiers), -1)))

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
