"""What prediction, search and the report need from any trained model.

Sizes: N clips, K actions for each clip, M adverbs, P antonym pairs, T seconds of one clip.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from pipeline.config.params import Model
from pipeline.learning.data.vocabulary import Vocabulary


def clip_means(clips: Sequence[Tensor]) -> Tensor:
    """N x channels, from each clip's seconds x channels."""
    return torch.stack([seconds.mean(dim=0) for seconds in clips])


class AdverbModel(nn.Module):
    """A clip is a tensor of seconds x channels, with its streams side by side.

    A stored model is rebuilt from `vocabulary`, `streams`, `settings` (if it has any) and
    `options`, so these must be all the arguments of its constructor.
    """

    kind: ClassVar[str] = "custom"  # The name of a built-in model in its weights file.
    uses_means_only: ClassVar[bool] = False  # If so, a clip's mean scores the same as the clip.
    settings: Model | None = None

    def __init__(self, vocabulary: Vocabulary, streams: dict[str, int]) -> None:
        """`streams` gives the number of channels of each stream."""
        super().__init__()
        self.vocabulary = vocabulary
        self.streams = streams
        self.options: dict[str, Any] = {}  # Further keyword arguments, as JSON values.

    def score_clips(self, clips: Sequence[Tensor], actions: Tensor) -> Tensor:
        """N x K x M scores, for N x K actions. A higher score means a likelier adverb."""
        raise NotImplementedError

    def second_shares(self, seconds: Tensor, action: int) -> Tensor:
        """P x T: how much each second of one clip counted for each pair. Each row sums to 1."""
        raise NotImplementedError

    def composition_distances(self, action_vector: Tensor) -> Tensor | None:
        """Actions x M distances from a text encoder's vector to each action with each adverb.

        A model that does not embed text returns None.
        """
        return None
