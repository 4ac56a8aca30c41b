"""The two trained methods, which score a clip's vector against each class's text vector.

Sizes: B clips, C classes, V video channels, T text channels.
"""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.functional import normalize

from pipeline.learning.kernels.linear import Linear

PAIRS_PER_CALL = 2**14  # This many pairs of a clip and a class are scored at once.


class Head(nn.Module):
    """Maps B x V features and C x T class vectors of length 1 to B x C logits."""

    DECAY_INTERVAL = 0.4  # The learning rate falls each time this share of the epochs has passed.
    DECAY_FACTOR: ClassVar[float]

    def __init__(self, video_width: int, text_width: int, width: int) -> None:
        super().__init__()
        self.widths = [video_width, text_width, width]

    def loss(self, video: Tensor, classes: Tensor, targets: Tensor) -> Tensor:
        """`targets` is B x C. Each row sums to 1, divided evenly among the clip's classes."""
        raise NotImplementedError

    @torch.no_grad()
    def logits(self, video: Tensor, classes: Tensor) -> Tensor:
        """Scores the clips in batches, to limit memory."""
        batches = video.split(max(PAIRS_PER_CALL // len(classes), 1))
        return torch.cat([self(batch, classes) for batch in batches])


class Pairwise(Head):
    """PS-ZSAR (Kerrigan et al., 2021): a network scores each clip with each refined class."""

    DECAY_FACTOR = 0.5

    def __init__(self, video_width: int, text_width: int, width: int) -> None:
        super().__init__(video_width, text_width, width)
        refined_width = max(width * 600 // 1024, 1)
        self.video = nn.Sequential(nn.Dropout(0.05), Linear(video_width, width))
        self.refine = nn.Sequential(
            Linear(text_width, width), nn.ReLU(), Linear(width, refined_width)
        )
        self.text = Linear(refined_width, width)
        self.score = nn.Sequential(
            Linear(width, width // 2), nn.ReLU(), nn.Dropout(0.1), Linear(width // 2, 1)
        )

    def forward(self, video: Tensor, classes: Tensor) -> Tensor:
        text = normalize(self.text(normalize(self.refine(classes))))
        pairs = normalize(self.video(video))[:, None] * text
        return self.score(pairs.flatten(0, 1)).view(len(video), len(classes))

    def loss(self, video: Tensor, classes: Tensor, targets: Tensor) -> Tensor:
        return functional.cross_entropy(self(video, classes), targets)


class NearestNeighbour(Head):
    """Brattoli et al. (2020): predicts a class vector, and ranks the classes by cosine."""

    DECAY_FACTOR = 0.1
    TEMPERATURE = 0.1

    def __init__(self, video_width: int, text_width: int, width: int) -> None:
        super().__init__(video_width, text_width, width)
        self.video = nn.Sequential(nn.Dropout(0.05), Linear(video_width, text_width))

    def forward(self, video: Tensor, classes: Tensor) -> Tensor:
        distance = 1 - normalize(self.video(video)) @ classes.T
        return -distance / self.TEMPERATURE

    def loss(self, video: Tensor, classes: Tensor, targets: Tensor) -> Tensor:
        return functional.mse_loss(normalize(self.video(video)), normalize(targets @ classes))


HEADS: dict[str, type[Head]] = {"pairwise": Pairwise, "nearest_neighbour": NearestNeighbour}
