"""Turns scores into probabilities, with scales fitted on rows that the model did not train on.

A *margin* is the score of a pair's first adverb minus that of its second. A row's *sign* is 1 if
its label is the first adverb, -1 if it is the second, and 0 if it belongs to another pair.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from pipeline.learning.models.probe import balanced, minimise

# The normal prior on the logarithm of a pair's slope, for margins of size 1.
SLOPE_PRIOR_MEAN = 0.4
SLOPE_PRIOR_DEVIATION = 1.2
TEMPERATURE_PRIOR_DEVIATION = 0.7
# With this many labelled groups for its rarer adverb, a pair is learnt with probability 1/2.
GROUPS_FOR_EVEN_ODDS = 20
# The probability that a pair with no labels is right by luck. It is as likely to be wrong by luck.
LUCK_PROBABILITY = 0.1
HELD_OUT_WEIGHT = 0.5  # Folds train on each other's rows, so they are not independent evidence.
MIN_TRUST = 0.02  # Clips can still be ranked, at a confidence of 51% or less.


class Calibration(NamedTuple):
    slope: float  # Turns a margin into log odds, if the model has learnt the pair.
    trust: float  # The probability that the pair is learnt. Confidence is at most (1 + trust) / 2.


def calibrate_pair(
    margins: Tensor, signs: Tensor, groups: Tensor, typical_margin: float, labelled_groups: int
) -> Calibration:
    """Fits one pair on its held-out rows. `labelled_groups` counts those of its rarer adverb.

    It compares three hypotheses: the margins point the right way, the wrong way, or nowhere.
    Both adverbs have the same weight, as in the accuracy, so calibration never changes a winner.
    """
    weights = torch.zeros_like(margins)
    group_counts = []
    for has_adverb in (signs > 0, signs < 0):
        _, group, sizes = groups[has_adverb].unique(return_inverse=True, return_counts=True)
        weights[has_adverb] = 1 / (sizes[group] * len(sizes))  # Each group counts once.
        group_counts.append(len(sizes))
    # This many groups would give the same evidence if half of them had each adverb.
    effective_groups = 4 * group_counts[0] * group_counts[1] / max(sum(group_counts), 1)
    weights *= HELD_OUT_WEIGHT * effective_groups / 2

    # The slope is integrated over a grid that covers four standard deviations of its prior.
    deviations = torch.linspace(-4, 4, 161)
    log_slopes = SLOPE_PRIOR_MEAN + SLOPE_PRIOR_DEVIATION * deviations
    log_prior = (-deviations.square() / 2).log_softmax(dim=0)
    log_odds = log_slopes.exp()[:, None] * margins * signs / typical_margin
    right = log_prior + functional.logsigmoid(log_odds) @ weights
    wrong = log_prior + functional.logsigmoid(-log_odds) @ weights
    nowhere = torch.tensor(0.5).log() * weights.sum()
    log_likelihoods = torch.stack([right.logsumexp(dim=0), wrong.logsumexp(dim=0), nowhere])

    learnt = labelled_groups / (labelled_groups + GROUPS_FOR_EVEN_ODDS)
    luck = LUCK_PROBABILITY * (1 - learnt)
    priors = torch.tensor([learnt + luck, luck, 1 - learnt - 2 * luck])
    p_right, p_wrong, _ = (priors.log() + log_likelihoods).softmax(dim=0).tolist()
    # By Laplace's rule, the probability of a success after n successes is (n + 1) / (n + 2).
    trials = max(effective_groups, 2 * labelled_groups)
    max_trust = trials / (trials + 2)
    slope = float((right.softmax(dim=0) @ log_slopes).exp()) / typical_margin
    return Calibration(slope, max(min(p_right - p_wrong, max_trust), MIN_TRUST))


def calibrated(margins: Tensor, slopes: list[float], trusts: list[float] | None) -> Tensor:
    """Returns log odds, with pairs on the last axis. Models of format 1 have no trusts."""
    log_odds = margins * torch.tensor(slopes)
    if trusts is None:
        return log_odds
    return 2 * (torch.tensor(trusts) * (log_odds / 2).tanh()).atanh()


def fit_temperature(logits: Tensor, targets: Tensor) -> float:
    """Returns the number by which to divide a classifier's logits to calibrate them."""
    logarithm = torch.zeros(1, requires_grad=True)

    def loss() -> Tensor:
        error = functional.cross_entropy(logits / logarithm.exp(), targets, reduction="sum")
        return error + (logarithm / TEMPERATURE_PRIOR_DEVIATION).square().sum() / 2

    minimise(loss, logarithm)
    return float(logarithm.detach().exp())


def reliability(log_odds: Tensor, signs: Tensor) -> list[tuple[str, int, float, float]]:
    """Returns the name, row count, mean confidence and accuracy of each band of confidence."""
    is_labelled = signs != 0
    weights = balanced(signs)[is_labelled]
    confidence = log_odds[is_labelled].abs().sigmoid()
    credit = ((log_odds * signs)[is_labelled].sign() + 1) / 2  # A tie is half right.
    bands = ((confidence - 0.5) * 10).long().clamp(max=4)

    table = []
    for band in bands.unique().tolist():
        in_band = bands == band
        mean_confidence, accuracy = (
            float((values * weights)[in_band].sum() / weights[in_band].sum())
            for values in (confidence, credit)
        )
        name = f"{50 + 10 * band} to {60 + 10 * band}%"
        table.append((name, int(in_band.sum()), mean_confidence, accuracy))
    return table
