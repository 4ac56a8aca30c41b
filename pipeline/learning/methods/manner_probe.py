"""Our own method: a classifier for each antonym pair, which first finds the channels that matter.

With a few labels a pair, most of the error comes from the hundreds of channels that say nothing
of it. Sizes: N rows, C channels, P antonym pairs.
"""

from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from pipeline.config.params import MannerProbeSettings
from pipeline.learning.data.clips import Rows
from pipeline.learning.data.vocabulary import Vocabulary
from pipeline.learning.methods.linear_probe import LinearProbe
from pipeline.learning.models.inputs import floored
from pipeline.learning.models.probe import Probe, balanced

# How many rows' worth of trust the overall figure has against an action's mean, and against a
# pair's variance.
MEAN_PRIOR_ROWS, VARIANCE_PRIOR_ROWS = 16, 4
BIAS_VARIANCE = 0.1  # Small, since both adverbs of a pair weigh the same.
PSEUDO_LABEL_WEIGHT = 0.3
_TINY = 1e-6


def separation(inputs: Tensor, signs: Tensor, weights: Tensor) -> Tensor:
    """P x C: the squared half-gap between the two adverbs' means, over their variance."""
    first, second = (
        (side := weights * (signs == sign)).T @ inputs / side.sum(dim=0).clamp(min=_TINY)[:, None]
        for sign in (1, -1)
    )
    rows = weights.sum(dim=0).clamp(min=1)[:, None]
    within = (weights.T @ inputs.square() / rows - (first.square() + second.square()) / 2).relu()
    variance = (within * rows + VARIANCE_PRIOR_ROWS) / (rows + VARIANCE_PRIOR_ROWS)
    return (first - second).square() / 4 / variance


def surest(logits: Tensor, unlabelled: Tensor, share: float) -> Tensor:
    """N x P signs for that share of the guesses at each adverb, so that the rare get theirs too."""
    signs = torch.zeros_like(logits)
    for sign in (1, -1):
        leads = (sign * logits * unlabelled).relu()
        ranks = leads.argsort(dim=0, descending=True, stable=True).argsort(dim=0)
        signs += sign * (ranks < (share * (leads > 0).sum(dim=0)).floor())
    return signs


class MannerProbe(LinearProbe):
    title: ClassVar[str] = "Manner probe"
    section: ClassVar[str] = "manner_probe"
    own: MannerProbeSettings

    def __init__(
        self, vocabulary: Vocabulary, streams: dict[str, int], own: MannerProbeSettings
    ) -> None:
        # The action is one more stream, since some actions are mostly done one way.
        self.model, self.own = Probe(vocabulary, streams, own.action_stream), own

    def _measure(self, means: Tensor, action: Tensor) -> None:
        model = self.model
        deviation, mean = torch.std_mean(model.channels(means, action), dim=0, correction=0)
        model.scale = 1 / floored(deviation, model.widths)
        model.usual += mean
        if self.own.centre_on_action:
            seen, rows = means.shape[1], action.bincount(minlength=len(model.usual))[:, None]
            sums = torch.zeros(len(rows), seen).index_add_(0, action, means - mean[:seen])
            model.usual[:, :seen] += sums / (rows + MEAN_PRIOR_ROWS)

    def _solve(self, inputs: Tensor, signs: Tensor, weights: Tensor) -> None:
        """The prior gives each channel room by how well it separates."""
        evenly = torch.cat([torch.full([width], 1 / width) for width in self.model.widths])
        room = evenly * (separation(inputs[:, :-1], signs, weights) + _TINY) ** self.own.sharpness
        variances = self.own.prior_variance * functional.normalize(room, p=1, eps=0)
        self.model.solve(
            inputs, signs, weights, functional.pad(variances, (0, 1), value=BIAS_VARIANCE)
        )

    def fit(self, means: Tensor, rows: dict[str, Rows]) -> None:
        model, training = self.model, rows["labelled"] + rows["action_only"]
        self._measure(means[training.clip], training.action)
        inputs = model.inputs(means[training.clip], training.action)
        signs = model.signs(training.adverb)
        self._solve(inputs, signs, balanced(signs))
        if self.own.pseudo_label_share:
            # A row with one label is unlabelled for every other pair.
            guesses = surest(inputs @ model.weights.T, signs == 0, self.own.pseudo_label_share)
            self._solve(
                inputs, signs + guesses, balanced(signs) + PSEUDO_LABEL_WEIGHT * balanced(guesses)
            )
