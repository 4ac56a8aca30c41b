"""Action Modifiers (Doughty et al., 2020): the text embedder g, beside the video embedder f.

Sizes: B clips, A actions, M adverbs, E embedding width.
"""

import torch
from torch import Tensor, nn

from pipeline.config.params import Model
from pipeline.learning.data.vocabulary import Vocabulary
from pipeline.learning.kernels.fused import Distances
from pipeline.learning.models.attention import Batch, VideoModel
from pipeline.learning.models.linear import linear


class Compositions:
    """g(a, m) for every action and adverb. One table serves all the rows of a step."""

    def __init__(self, table: Tensor) -> None:
        self.table = table  # A x M x E

    def distance(self, video: Tensor, action: Tensor, adverb: Tensor) -> Tensor:
        """B x K, from each of B videos to K compositions, given by indices that broadcast."""
        index, table = action * self.table.shape[1] + adverb, self.table.flatten(0, 1)
        if video.is_cpu:
            return Distances.apply(video, table, index)
        chosen = table.index_select(0, index.flatten()).unflatten(0, index.shape)
        return (video[:, None] - chosen).norm(dim=-1)

    def distance_to_all(self, video: Tensor, action: Tensor) -> Tensor:
        """B x M, from each video to its own action under every adverb."""
        adverbs = torch.arange(self.table.shape[1], device=video.device)
        return self.distance(video, action[:, None], adverbs)


class ActionModifiers(VideoModel):
    kind = "action_modifiers"

    def __init__(self, vocabulary: Vocabulary, streams: dict[str, int], settings: Model) -> None:
        super().__init__(vocabulary, streams, settings)
        identities = torch.eye(settings.width).repeat(len(vocabulary.adverbs), 1, 1)
        self.modifiers = nn.Parameter(identities)

    def text_for_step(self) -> Compositions:
        modified = linear(self.action_vectors, self.modifiers.flatten(0, 1))
        return Compositions(modified.relu_().unflatten(1, (len(self.modifiers), -1)))

    def scores(self, batch: Batch, text: Compositions) -> Tensor:
        return -text.distance_to_all(self.embed(batch), batch.action)
