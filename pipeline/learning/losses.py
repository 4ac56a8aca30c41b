"""The two triplet losses. Each takes K adverbs for each of B clips, and gives B x K terms."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pipeline.learning.embedding import Compositions


@dataclass(frozen=True)
class Triplets:
    action: Tensor  # Equation 1: nearer than another action done the same way.
    adverb: Tensor  # Equation 2: nearer than the same action done the opposite way.


def triplet_losses(
    video: Tensor,
    text: Compositions,
    *,
    action: Tensor,
    other_action: Tensor,
    adverb: Tensor,
    antonym: Tensor,
    margin: float,
) -> Triplets:
    """`action` and `other_action` are B; `adverb` and `antonym` are B x K."""
    reach = text.distance(video, action[:, None], adverb) + margin
    return Triplets(
        action=(reach - text.distance(video, other_action[:, None], adverb)).relu(),
        adverb=(reach - text.distance(video, action[:, None], antonym)).relu(),
    )


def draw_other_actions(action: Tensor, actions: int) -> Tensor:
    """Uniformly from all actions but each clip's own."""
    return (action + torch.randint_like(action, 1, actions)) % actions
