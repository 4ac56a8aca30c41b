"""Proposes adverbs for action-only clips, and sets their thresholds (equations 5 to 8).

Dimensions: B clips, M adverbs, K pseudo-labels for each clip. `antonym` has the index of each
adverb's antonym.
"""

import torch
from torch import Tensor

from pipeline.config.params import Selection
from pipeline.learning.losses import Triplets


def confidence(distances: Tensor, antonym: Tensor) -> Tensor:
    """Returns equation 6 for B x M distances: the confidence in each adverb over its antonym.

    As printed, the equation prefers the farther adverb, so the distances are negated here.
    """
    return torch.sigmoid(distances[:, antonym] - distances)


def propose(
    distances: Tensor, antonym: Tensor, k: int, selection: Selection
) -> tuple[Tensor, Tensor]:
    """Returns each clip's best adverbs and the confidence in them, both B x K."""
    scores = -distances  # Equation 3
    if selection == "max_difference":
        # Equation 5 without its sigmoid, which could round two large differences to a tie.
        scores = distances[:, antonym] - distances
    adverb = scores.topk(k).indices
    return adverb, confidence(distances, antonym).gather(1, adverb)


def pseudo_label_losses(triplets: Triplets, accepted: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the mean action loss and the mean adverb loss of each of the K ranks.

    The action is known for every clip, so only the adverb loss is limited to accepted labels.
    """
    adverb_loss = (triplets.adverb * accepted).sum(dim=0) / accepted.sum(dim=0).clamp(min=1)
    return triplets.action.mean(dim=0), adverb_loss


class Tally:
    """For each adverb, one epoch's counts of pseudo-labels and the sum of their confidence.

    The sums stay on the device, so a training step never waits to read them.
    """

    def __init__(self, adverbs: int, device: torch.device) -> None:
        self.sums = torch.zeros(3, adverbs, device=device)
        self.proposed, self.accepted, self.confidence = self.sums  # Views of its three rows.

    def add(self, adverb: Tensor, confidence: Tensor, accepted: Tensor) -> None:
        """Counts one batch. All three arguments are B x K."""
        terms = torch.stack([torch.ones_like(confidence), accepted, confidence])
        self.sums.index_add_(1, adverb.flatten(), terms.flatten(1))

    def adaptive_thresholds(self, tau: float, smoothing: float) -> Tensor:
        """Returns equation 8. It uses all proposals, whether or not they were accepted."""
        return (self.confidence / self.proposed.mean()) ** smoothing * tau
