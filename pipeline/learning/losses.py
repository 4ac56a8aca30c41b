"""The two triplet losses. Each takes K adverbs for each of B clips, and gives B x K terms."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pipeline.learning.models.embedding import Compositions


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
    actions = torch.stack([action, other_action, action], dim=1)
    distances = text.distance(
        video,
        actions.repeat_interleave(adverb.shape[1], dim=1),
        torch.cat([adverb, adverb, antonym], dim=1),
    )
    own, to_other_action, to_antonym = distances.chunk(3, dim=1)
    return Triplets((own - to_other_action + margin).relu(), (own - to_antonym + margin).relu())


def draw_other_actions(action: Tensor, actions: int) -> Tensor:
    """Uniformly from all actions but each clip's own.

    With one action there is no other. Its own makes the triplet a constant, which teaches nothing.
    """
    if actions == 1:
        return action
    return (action + torch.randint_like(action, 1, actions)) % actions
