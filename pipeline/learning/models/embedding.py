"""Action Modifiers (Doughty et al., 2020): an adverb is a matrix applied to an action's vector.

This adds the text embedder g(a, m) to the video embedder f(x, a) of attention.py.

Dimensions: B clips, A actions, M adverbs, E embedding width, K compositions for each clip.
"""

import torch
from torch import Tensor, nn

from pipeline.config.params import Model
from pipeline.learning.data.batch import Batch
from pipeline.learning.data.vocabulary import Vocabulary
from pipeline.learning.kernels.distances import distances
from pipeline.learning.kernels.linear import linear
from pipeline.learning.models.attention import VideoModel
from pipeline.learning.models.inputs import fit_action_vectors


class Compositions:
    """g(a, m) for every action and adverb. One table serves all the rows of a step."""

    def __init__(self, table: Tensor) -> None:
        self.table = table  # A x M x E

    def distance(self, video: Tensor, action: Tensor, adverb: Tensor) -> Tensor:
        """Returns the Euclidean distances from B x E videos to `table[action, adverb]`, as B x K.

        `action` and `adverb` must broadcast to B x K.
        """
        index = action * self.table.shape[1] + adverb
        return distances(video, self.table.flatten(0, 1), index)

    def distance_to_all(self, video: Tensor, action: Tensor) -> Tensor:
        """Returns the B x M distances from each video to its action with every adverb."""
        adverbs = torch.arange(self.table.shape[1], device=video.device)
        return self.distance(video, action[:, None], adverbs)


class ActionModifiers(VideoModel):
    kind = "action_modifiers"

    def __init__(self, vocabulary: Vocabulary, streams: dict[str, int], settings: Model) -> None:
        super().__init__(vocabulary, streams, settings)
        identities = torch.eye(settings.width).repeat(len(vocabulary.adverbs), 1, 1)
        self.modifiers = nn.Parameter(identities)  # M x E x E

    def text_for_step(self) -> Compositions:
        """Computes g(a, m) = relu(modifiers[m] @ action_vectors[a]) for every pair."""
        modified = linear(self.action_vectors, self.modifiers.flatten(0, 1))
        return Compositions(modified.relu_().unflatten(1, (len(self.modifiers), -1)))

    def scores(self, batch: Batch, text: Compositions) -> Tensor:
        return -text.distance_to_all(self.embed(batch), batch.action)

    @torch.no_grad()
    def composition_distances(self, action_vector: Tensor) -> Tensor:
        width = self.settings.width
        vector = fit_action_vectors(action_vector[None], width, self.layout.standardise)
        table = self.text_for_scoring().table
        return torch.cdist(vector, table.flatten(0, 1)).view(table.shape[:2])
