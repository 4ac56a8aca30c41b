"""Decides whether a clip is like the known clips: those that a model was trained or tested on.

Sizes: N clips, C channels, S streams.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from pipeline.learning.models.inputs import floored

MAX_KNOWN_CLIPS = 2000
# Each known clip has a distance to its nearest neighbour in another group. A stream's limit is
# this quantile of those distances, times this factor.
LIMIT_QUANTILE = 0.95
LIMIT_FACTOR = 1.25


def _nearest_distances(
    clips: Tensor, known_clips: Tensor, widths: list[int], excluded: Tensor | None = None
) -> Tensor:
    """Returns N x S distances. `excluded` marks the pairs of clips that are not compared."""
    streams = zip(clips.split(widths, dim=1), known_clips.split(widths, dim=1), strict=True)
    distances = torch.stack([torch.cdist(*stream) for stream in streams], dim=2)
    if excluded is not None:
        distances[excluded] = torch.inf
    return distances.amin(dim=1)


@dataclass(frozen=True)
class Familiarity:
    centre: Tensor  # C
    spread: Tensor  # C
    known_clips: Tensor  # N x C: the standardised mean features of known clips.
    limits: Tensor  # S

    @classmethod
    def fit(cls, means: Tensor, groups: Tensor, widths: list[int]) -> Self:
        """Sets the limits from each known clip's mean features and group."""
        order = torch.randperm(len(means), generator=torch.Generator().manual_seed(0))
        means = means[order[:MAX_KNOWN_CLIPS]]
        groups = groups[order[:MAX_KNOWN_CLIPS]]
        if len(groups.unique()) == 1:
            groups = torch.arange(len(groups))
        deviation, centre = torch.std_mean(means, dim=0, correction=0)
        spread = floored(deviation, widths)
        clips = (means - centre) / spread

        is_same_group = groups[:, None] == groups
        distances = _nearest_distances(clips, clips, widths, is_same_group).nan_to_num(posinf=0)
        limits = LIMIT_FACTOR * distances.quantile(LIMIT_QUANTILE, dim=0)
        # Repeated takes lie close together, which must not make every other clip unfamiliar.
        radii = [part.square().sum(dim=1).mean().sqrt() for part in clips.split(widths, dim=1)]
        limits = limits.maximum(torch.stack(radii))
        # An outlier among the known clips must not make other outliers familiar.
        is_typical = (distances <= limits).all(dim=1)
        return cls(centre, spread, clips[is_typical].half(), limits.clamp(min=1))

    def is_familiar(self, means: Tensor, widths: list[int]) -> Tensor:
        """Returns whether each clip is near some known clip in every stream."""
        clips = (means - self.centre) / self.spread
        distances = _nearest_distances(clips, self.known_clips.float(), widths)
        return (distances <= self.limits).all(dim=1)
