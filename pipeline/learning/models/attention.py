"""The video embedder f(x, a), which every network shares: attention over the seconds of a clip.

The clip's action is the query, so the model attends to the seconds that show this action.

Dimensions: B clips, N seconds in all of them, A actions, M adverbs, H attention heads,
V output channels of one head, E embedding width (H times V).
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.config.params import Model
from pipeline.learning.data.batch import Batch
from pipeline.learning.data.clips import Clips, Rows
from pipeline.learning.data.vocabulary import Vocabulary
from pipeline.learning.kernels.linear import linear
from pipeline.learning.kernels.pooling import attention_pool, attention_weights
from pipeline.learning.models.base import AdverbModel
from pipeline.learning.models.inputs import StreamLayout


class VideoModel(AdverbModel):
    """Embeds videos. A subclass adds the text side, and scores the adverbs."""

    settings: Model
    action_vectors: Tensor  # A x E
    antonym: Tensor  # M: the index of each adverb's antonym.

    def __init__(self, vocabulary: Vocabulary, streams: dict[str, int], settings: Model) -> None:
        super().__init__(vocabulary, streams)
        self.settings = settings
        self.layout = StreamLayout(
            list(streams.values()), settings.heads, settings.inputs == "standardised"
        )
        # All heads share these three layers, as in the authors' code.
        head_width = settings.width // settings.heads
        self.query = nn.Linear(head_width, head_width)
        self.key = nn.Linear(self.layout.head_channels, head_width)
        self.value = nn.Linear(self.layout.head_channels, head_width)
        self.output = nn.Linear(settings.width, settings.width)
        self.register_buffer("action_vectors", torch.zeros(len(vocabulary.actions), settings.width))
        self.register_buffer("antonym", torch.tensor(vocabulary.antonym_indices), persistent=False)

    def text_for_step(self) -> Any:
        """Computes the text embeddings that all rows of one training step share, if any."""

    def text_for_scoring(self) -> Any:
        """Computes the `text` argument of `scores`, once for any number of batches."""
        return self.text_for_step()

    def scores(self, batch: Batch, text: Any) -> Tensor:
        """Returns B x M scores of the adverbs for each clip's action. Higher is more likely."""
        raise NotImplementedError

    def embed(self, batch: Batch, dropout: bool = False) -> Tensor:
        """Returns f(x, a), as B x E."""
        return self.embeddings(batch, (dropout,))[0]

    def embeddings(self, batch: Batch, dropouts: tuple[bool, ...]) -> list[Tensor]:
        """Returns f(x, a) once for each item of `dropouts`, which says whether to use dropout.

        They share one computation of the attention weights. Only the last has a gradient.
        """
        heads = self.settings.heads
        masks = torch.ones(len(dropouts), len(batch.seconds), heads, device=batch.action.device)
        for mask, dropout in zip(masks, dropouts, strict=True):
            functional.dropout(mask, self.settings.dropout, training=dropout, inplace=True)

        # For each clip x and each head: (softmax(key(x) @ query) * mask) @ value(x).
        *earlier, last = attention_pool(
            batch.seconds, batch.action, self._queries(), self.key, self.value, masks
        )

        # The weight is stored for interleaved heads (V x H), as in the authors' checkpoints.
        weight = self.output.weight.unflatten(1, (-1, heads)).mT.flatten(1)
        with torch.no_grad():
            earlier = [linear(pooled.flatten(1), weight, self.output.bias) for pooled in earlier]
        return [*earlier, linear(last.flatten(1), weight, self.output.bias)]

    def attention(self, batch: Batch) -> Tensor:
        """Returns the N x H attention weights, which sum to 1 over each clip's seconds."""
        features = batch.seconds.gathered()
        return attention_weights(batch.seconds, features, batch.action, self._queries(), self.key)

    def _queries(self) -> Tensor:
        """Returns A x H x V, already scaled for the dot product."""
        by_head = self.action_vectors.unflatten(1, (self.settings.heads, -1))
        return self.query(by_head) / math.sqrt(self.query.out_features)

    @torch.no_grad()
    def score_clips(self, clips: Sequence[Tensor], actions: Tensor) -> Tensor:
        clip = torch.arange(len(clips)).repeat_interleave(actions.shape[1])
        batch = self._batch_of(clips, clip, actions.flatten())
        return self.scores(batch, self._final_text).unflatten(0, actions.shape)

    @torch.no_grad()
    def second_shares(self, seconds: Tensor, action: int) -> Tensor:
        """Attention depends on the action alone, so every pair gets the mean over the heads."""
        batch = self._batch_of([seconds], torch.tensor([0]), torch.tensor([action]))
        return self.attention(batch).mean(dim=1).expand(len(self.vocabulary.pairs), -1)

    @cached_property
    def _final_text(self) -> Any:
        """It is computed only once, so it suits only a model that has finished training."""
        return self.text_for_scoring()

    def _batch_of(self, clips: Sequence[Tensor], clip: Tensor, action: Tensor) -> Batch:
        lengths = torch.tensor([len(seconds) for seconds in clips])
        table = Clips.end_to_end(self.layout(torch.cat(list(clips))), lengths)
        return table.batch(Rows(clip, action, torch.full_like(clip, -1)))
