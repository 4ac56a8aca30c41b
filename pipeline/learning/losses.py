"""The paper's two triplet losses, for B clips with K adverbs each."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pipeline.learning.models.embedding import Compositions


@dataclass(frozen=True)
class Triplets:
    """B x K losses. Each is zero once the true composition is nearer by the margin."""

    action: Tensor  # Equation 1: the negative is another action with the same adverb.
    adverb: Tensor  # Equation 2: the negative is the same action with the antonym.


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
    """`action` and `other_action` have the shape B, and `adverb` and `antonym` have B x K."""
    # One call measures the K positives and both sets of K negatives.
    actions = torch.stack([action, other_action, action], dim=1)
    actions = actions.repeat_interleave(adverb.shape[1], dim=1)
    adverbs = torch.cat([adverb, adverb, antonym], dim=1)
    to_positive, to_other_action, to_antonym = text.distance(video, actions, adverbs).chunk(3, 1)
    return Triplets(
        action=(to_positive - to_other_action + margin).relu(),
        adverb=(to_positive - to_antonym + margin).relu(),
    )


def draw_other_actions(action: Tensor, actions: int) -> Tensor:
    """Draws a negative action for each clip, uniformly from all actions except the clip's own.

    If there is only one action, it is returned. The action loss is then constant, with no gradient.
    """
    if actions == 1:
        return action
    return (action + torch.randint_like(action, 1, actions)) % actions
