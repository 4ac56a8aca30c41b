"""What every trained model shares: a clip's seconds, pooled by attention that its action directs.

Sizes: B clips with N seconds in all, A actions, H heads of V values, M adverbs, E embedding width.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.config.params import Model
from pipeline.learning.data.ragged import Seconds
from pipeline.learning.data.vocabulary import Vocabulary
from pipeline.learning.kernels.fused import Attend
from pipeline.learning.models.inputs import StreamLayout
from pipeline.learning.models.linear import linear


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

    def _queries(self) -> Tensor:
        """A x H x V"""
        by_head = self.action_vectors.unflatten(1, (self.settings.heads, -1))
        return self.query(by_head) / math.sqrt(self.query.out_features)

    def attention(self, batch: Batch, features: Tensor) -> Tensor:
        """N x H, from the batch's gathered seconds."""
        queries = batch.seconds.for_each_second(self._queries().index_select(0, batch.action))
        # The key's bias adds the same to every second's score, and the softmax would remove it.
        keys = functional.linear(features, self.key.weight)
        return batch.seconds.softmax((keys * queries).sum(dim=-1))

    def pool_plainly(self, batch: Batch, kept: Tensor) -> list[Tensor]:
        """B x H x V for each N x H draw of dropout. This suits a GPU."""
        features = batch.seconds.gathered()
        weights, values = self.attention(batch, features), self.value(features)
        return [batch.seconds.reduce((weights * draw)[..., None] * values, "sum") for draw in kept]

    def pool_fused(self, batch: Batch, kept: Tensor) -> list[Tensor]:
        """The same with no second projected: queries go through the key, and pooling is first."""
        value = torch.cat([self.value.weight, self.value.bias[:, None]], dim=1)
        pulled = linear(self._queries().flatten(0, 1), self.key.weight.T)
        pulled = pulled.unflatten(0, (-1, self.settings.heads))
        return Attend.apply(batch.seconds, batch.action, pulled, value, kept)

    def embeddings(self, batch: Batch, dropouts: tuple[bool, ...]) -> list[Tensor]:
        """f(x, a) with or without dropout, each B x E. Only the last has a gradient."""
        device, heads = batch.action.device, self.settings.heads
        kept = torch.ones(len(dropouts), len(batch.seconds), heads, device=device)
        for draw, dropout in zip(kept, dropouts, strict=True):
            functional.dropout(draw, self.settings.dropout, dropout, inplace=True)
        *judged, trained = (self.pool_fused if kept.is_cpu else self.pool_plainly)(batch, kept)
        # The authors' checkpoints interleave the heads.
        weight = self.output.weight.unflatten(1, (-1, heads)).mT.flatten(1)
        with torch.no_grad():
            judged = [linear(values.flatten(1), weight, self.output.bias) for values in judged]
        return [*judged, linear(trained.flatten(1), weight, self.output.bias)]

    def embed(self, batch: Batch, dropout: bool = False) -> Tensor:
        return self.embeddings(batch, (dropout,))[0]
