"""The two trained methods. Sizes: B clips, C classes, V video channels, T text channels."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.functional import normalize

from pipeline.learning.models.linear import Linear

PAIRS_PER_CALL = 2**14  # Of clips and classes, when scoring.


class Head(nn.Module):
    # The share of the schedule after which the learning rate is multiplied, and by what.
    decay: ClassVar[tuple[float, float]]

    def __init__(self, video_width: int, text_width: int, width: int) -> None:
        super().__init__()
        self.widths = [video_width, text_width, width]

    def forward(self, video: Tensor, classes: Tensor) -> Tensor:
        """B x C logits, from B x V and unit C x T."""
        raise NotImplementedError

    def loss(self, video: Tensor, classes: Tensor, shares: Tensor) -> Tensor:
        """`shares` is B x C. It divides each clip evenly among its classes."""
        raise NotImplementedError

    @torch.no_grad()
    def logits(self, video: Tensor, classes: Tensor) -> Tensor:
        parts = video.split(max(PAIRS_PER_CALL // len(classes), 1))
        return torch.cat([self(part, classes) for part in parts])


class Pairwise(Head):
    """PS-ZSAR (Kerrigan et al., 2021): a network scores each clip with each refined class."""

    decay = 0.4, 0.5

    def __init__(self, video_width: int, text_width: int, width: int) -> None:
        super().__init__(video_width, text_width, width)
        refined = max(width * 600 // 1024, 1)
        self.video = nn.Sequential(nn.Dropout(0.05), Linear(video_width, width))
        self.refine = nn.Sequential(Linear(text_width, width), nn.ReLU(), Linear(width, refined))
        self.text = Linear(refined, width)
        self.score = nn.Sequential(
            Linear(width, width // 2), nn.ReLU(), nn.Dropout(0.1), Linear(width // 2, 1)
        )

    def forward(self, video: Tensor, classes: Tensor) -> Tensor:
        text = normalize(self.text(normalize(self.refine(classes))))
        pairs = normalize(self.video(video))[:, None] * text
        return self.score(pairs.flatten(0, 1)).view(len(video), len(classes))

    def loss(self, video: Tensor, classes: Tensor, shares: Tensor) -> Tensor:
        return functional.cross_entropy(self(video, classes), shares)


class NearestNeighbour(Head):
    """Brattoli et al. (2020): regress the class's vector, and take the nearest by cosine."""

    decay = 0.4, 0.1
    TEMPERATURE = 0.1

    def __init__(self, video_width: int, text_width: int, width: int) -> None:
        super().__init__(video_width, text_width, width)
        self.video = nn.Sequential(nn.Dropout(0.05), Linear(video_width, text_width))

    def forward(self, video: Tensor, classes: Tensor) -> Tensor:
        distance = 1 - normalize(self.video(video)) @ classes.T
        return -distance / self.TEMPERATURE

    def loss(self, video: Tensor, classes: Tensor, shares: Tensor) -> Tensor:
        return functional.mse_loss(normalize(self.video(video)), normalize(shares @ classes))


HEADS: dict[str, type[Head]] = {"pairwise": Pairwise, "nearest_neighbour": NearestNeighbour}
