"""Choosing adverbs for action-only clips, and which of them to trust (equations 5 to 8)."""

import torch
from torch import Tensor

from pipeline.config.params import Selection
from pipeline.learning.losses import Triplets


def confidence(distances: Tensor, antonym: Tensor) -> Tensor:
    """Equation 6 for clips x adverbs. As printed it favours the farther adverb; we negate d."""
    return torch.sigmoid(distances[:, antonym] - distances)


def propose(
    distances: Tensor, antonym: Tensor, k: int, selection: Selection
) -> tuple[Tensor, Tensor]:
    """Each clip's k adverbs, and the confidence in each."""
    # Equation 3, or equation 5 before its sigmoid, which could round a lead into a tie.
    merit = distances[:, antonym] - distances if selection == "max_difference" else -distances
    adverb = merit.topk(k).indices
    return adverb, confidence(distances, antonym).gather(1, adverb)


def pseudo_label_losses(triplets: Triplets, accepted: Tensor) -> tuple[Tensor, Tensor]:
    """The action and adverb losses of each rank. A threshold masks only the second."""
    adverb = (triplets.adverb * accepted).sum(dim=0) / accepted.sum(dim=0).clamp(min=1)
    return triplets.action.mean(dim=0), adverb


class Tally:
    """One epoch's pseudo-labels, by adverb. It stays on the device, so no step waits for it."""

    def __init__(self, adverbs: int, device: torch.device) -> None:
        self.sums = torch.zeros(3, adverbs, device=device)
        self.proposed, self.accepted, self.confidence = self.sums

    def add(self, adverb: Tensor, confidence: Tensor, accepted: Tensor) -> None:
        terms = torch.stack([torch.ones_like(confidence), accepted, confidence])
        self.sums.index_add_(1, adverb.flatten(), terms.flatten(1))

    def adaptive_thresholds(self, tau: float, smoothing: float) -> Tensor:
        """Equation 8, from all the proposals, accepted or not."""
        return (self.confidence / self.proposed.mean()) ** smoothing * tau
