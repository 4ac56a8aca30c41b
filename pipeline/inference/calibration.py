"""Scales that turn scores into chances, fitted on rows that the model did not train on."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from pipeline.learning.models.probe import balanced, minimise

# The prior on the logarithm of a pair's slope, for leads of unit size.
SLOPE_PRIOR_MEAN, SLOPE_PRIOR_DEVIATION = 0.4, 1.2
TEMPERATURE_PRIOR_DEVIATION = 0.7
# With so many labelled groups for its rarer adverb, a pair is as likely learnt as not.
GROUPS_FOR_EVEN_ODDS = 20
CHANCE_OF_LUCK = 0.1  # That a pair with no labels is right all the same, or as steadily wrong.
HELD_OUT_WEIGHT = 0.5  # Folds train on one another's rows, so they are not independent evidence.
LEAST_TRUST = 0.02  # Clips can still be ranked, at a confidence of 51% or less.


class Calibration(NamedTuple):
    slope: float  # From a pair's lead to its log odds, if the model has learnt the pair.
    trust: float  # The chance that it has. Confidence never exceeds (1 + trust) / 2.


def calibrate_pair(
    leads: Tensor, signs: Tensor, groups: Tensor, usual_lead: float, labelled_groups: int
) -> Calibration:
    """From one pair's held-out rows, and the labelled groups of its rarer adverb.

    It weighs three accounts of the leads: they point the right way, the wrong way, or nowhere.
    An adverb weighs as much as its antonym, as in the accuracy, so nothing here changes a winner.
    """
    weights, sides = torch.zeros_like(leads), []
    for on_side in (signs > 0, signs < 0):
        _, group, rows = groups[on_side].unique(return_inverse=True, return_counts=True)
        weights[on_side] = 1 / (rows[group] * len(rows))  # A group counts once.
        sides.append(len(rows))
    # As many rows, evenly divided between the two adverbs, would say as much.
    evidence = 4 * sides[0] * sides[1] / max(sum(sides), 1)
    weights *= HELD_OUT_WEIGHT * evidence / 2

    deviations = torch.linspace(-4, 4, 161)
    log_slopes = SLOPE_PRIOR_MEAN + SLOPE_PRIOR_DEVIATION * deviations
    log_prior = (-deviations.square() / 2).log_softmax(dim=0)
    margins = log_slopes.exp()[:, None] * leads * signs / usual_lead
    right, wrong = (log_prior + functional.logsigmoid(m) @ weights for m in (margins, -margins))
    nowhere = torch.tensor(0.5).log() * weights.sum()

    learnt = labelled_groups / (labelled_groups + GROUPS_FOR_EVEN_ODDS)
    luck = CHANCE_OF_LUCK * (1 - learnt)
    priors = torch.tensor([learnt + luck, luck, 1 - learnt - 2 * luck])
    fits = torch.stack([right.logsumexp(dim=0), wrong.logsumexp(dim=0), nowhere])
    is_right, is_wrong, _ = (priors.log() + fits).softmax(dim=0).tolist()
    seen = max(evidence, 2 * labelled_groups)
    most = seen / (seen + 2)  # Laplace's rule: after n successes, the next has (n + 1) / (n + 2).
    slope = float((right.softmax(dim=0) @ log_slopes).exp()) / usual_lead
    return Calibration(slope, max(min(is_right - is_wrong, most), LEAST_TRUST))


def calibrated(leads: Tensor, slopes: list[float], trusts: list[float] | None) -> Tensor:
    """Log odds, with pairs on the last axis. Models of format 1 have no trusts."""
    log_odds = leads * torch.tensor(slopes)
    if trusts is None:
        return log_odds
    return 2 * (torch.tensor(trusts) * (log_odds / 2).tanh()).atanh()


def fit_temperature(logits: Tensor, answers: Tensor) -> float:
    logarithm = torch.zeros(1, requires_grad=True)

    def loss() -> Tensor:
        fit = functional.cross_entropy(logits / logarithm.exp(), answers, reduction="sum")
        return fit + (logarithm / TEMPERATURE_PRIOR_DEVIATION).square().sum() / 2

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
