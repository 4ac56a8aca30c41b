"""Whether a clip is like those that a model was trained on.

Sizes: N clips, C channels, S streams.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from pipeline.learning.models.inputs import floored

MOST_CLIPS_KEPT = 2000
# A clip is unfamiliar if, in any stream, it is this many times as far from the nearest training
# clip as all but this share of the training clips are from those of other groups.
MARGIN, OUTLYING_SHARE = 1.25, 0.05


def _nearest(
    clips: Tensor, known: Tensor, widths: list[int], barred: Tensor | None = None
) -> Tensor:
    """N x S distances. `barred` marks the pairs of clips that may not be compared."""
    streams = zip(clips.split(widths, dim=1), known.split(widths, dim=1), strict=True)
    distances = torch.stack([torch.cdist(*stream) for stream in streams], dim=2)
    if barred is not None:
        distances[barred] = torch.inf
    return distances.amin(dim=1)


@dataclass(frozen=True)
class Familiarity:
    centre: Tensor  # C
    spread: Tensor  # C
    known_clips: Tensor  # N x C: mean features of training clips, standardised.
    limits: Tensor  # S

    @classmethod
    def fit(cls, means: Tensor, groups: Tensor, widths: list[int]) -> Self:
        """From each training clip's mean features and group."""
        chosen = torch.randperm(len(means), generator=torch.Generator().manual_seed(0))
        means, groups = means[chosen[:MOST_CLIPS_KEPT]], groups[chosen[:MOST_CLIPS_KEPT]]
        if len(groups.unique()) == 1:
            groups = torch.arange(len(groups))
        deviation, centre = torch.std_mean(means, dim=0, correction=0)
        spread = floored(deviation, widths)
        clips = (means - centre) / spread

        apart = _nearest(clips, clips, widths, groups[:, None] == groups).nan_to_num(posinf=0)
        # Repeated takes lie close together, which must not make every other clip unfamiliar.
        radii = [part.square().sum(dim=1).mean().sqrt() for part in clips.split(widths, dim=1)]
        limits = (MARGIN * apart.quantile(1 - OUTLYING_SHARE, dim=0)).maximum(torch.stack(radii))
        # A stray training clip vouches for nothing, not even for itself.
        return cls(centre, spread, clips[(apart <= limits).all(dim=1)].half(), limits.clamp(min=1))

    def holds(self, means: Tensor, widths: list[int]) -> Tensor:
        """For each of N clips."""
        distances = _nearest((means - self.centre) / self.spread, self.known_clips.float(), widths)
        return (distances <= self.limits).all(dim=1)
