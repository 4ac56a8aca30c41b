"""Scales that turn scores into chances, fitted on rows that the model did not train on."""

import torch
from torch import Tensor
from torch.nn import functional

from pipeline.learning.probe import balanced, logistic_loss, minimise

# Of the logarithms of the scale that all pairs share, and of each pair's departure from it.
SHARED_PRIOR_DEVIATION, PAIR_PRIOR_DEVIATION = 1.5, 0.7


def fit_slopes(leads: Tensor, signs: Tensor) -> Tensor:
    """For each pair, the factor from its lead to its log odds. Both are rows x pairs.

    An adverb weighs as much as its antonym, as in the accuracy, so no slope changes a winner.
    """
    if not (known := leads[signs != 0]).any():
        return torch.ones(leads.shape[1])
    unit, weights = torch.zeros(1 + leads.shape[1], requires_grad=True), balanced(signs)

    def slopes() -> Tensor:
        logarithms = SHARED_PRIOR_DEVIATION * unit[0] + PAIR_PRIOR_DEVIATION * unit[1:]
        return logarithms.exp() / known.square().mean().sqrt()

    minimise(
        lambda: logistic_loss(leads * slopes(), signs, weights) + unit.square().sum() / 2, unit
    )
    return slopes().detach()


def fit_temperature(logits: Tensor, answers: Tensor) -> float:
    logarithm = torch.zeros(1, requires_grad=True)

    def loss() -> Tensor:
        fit = functional.cross_entropy(logits / logarithm.exp(), answers, reduction="sum")
        return fit + (logarithm / PAIR_PRIOR_DEVIATION).square().sum() / 2

    minimise(loss, logarithm)
    return float(logarithm.detach().exp())


def reliability(log_odds: Tensor, signs: Tensor) -> list[tuple[str, int, float, float]]:
    """For each band of confidence: its name and rows, the mean confidence and the share right."""
    weights, confidence = balanced(signs)[signs != 0], log_odds[signs != 0].abs().sigmoid()
    right = ((log_odds * signs)[signs != 0].sign() + 1) / 2
    band = ((confidence - 0.5) * 10).long().clamp(max=4)

    def mean(values: Tensor, n: int) -> float:
        return float((values * weights)[band == n].sum() / weights[band == n].sum())

    return [
        (
            f"{50 + 10 * n} to {60 + 10 * n}%",
            int((band == n).sum()),
            mean(confidence, n),
            mean(right, n),
        )
        for n in band.unique().tolist()
    ]
