"""Our own method: a classifier for each antonym pair, which first finds the channels that matter.

With a few labels a pair, most of the error comes from the hundreds of channels that say nothing
of it. Sizes: N rows, C channels, P antonym pairs.
"""

from pathlib import Path
from typing import ClassVar

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

from pipeline.learning.data import Clips, Rows
from pipeline.learning.methods.linear_probe import LinearProbe, minimise
from pipeline.learning.vocabulary import Vocabulary
from pipeline.params import MannerProbeSettings

# How many rows' worth of trust the overall figure has against an action's mean, and against a
# pair's variance.
MEAN_PRIOR_ROWS, VARIANCE_PRIOR_ROWS = 16, 4
BIAS_VARIANCE = 0.1  # Small, since both adverbs of a pair weigh the same.
PSEUDO_LABEL_WEIGHT = 0.3
_TINY = 1e-6


def balanced(signs: Tensor) -> Tensor:
    """N x P weights for signs of 1, -1 and 0, under which an adverb equals its antonym."""
    firsts, seconds = (signs > 0).sum(dim=0), (signs < 0).sum(dim=0)
    own = torch.where(signs > 0, firsts, seconds).clamp(min=1)
    return signs.abs() * (firsts + seconds) / (2 * own)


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

    def __init__(self, vocabulary: Vocabulary, widths: list[int], own: MannerProbeSettings) -> None:
        super().__init__(vocabulary, widths, own)
        self._actions = len(vocabulary.actions)
        # The action is one more stream, since some actions are mostly done one way.
        self._widths = [*widths, self._actions] if own.action_stream else widths
        self._usual = torch.zeros(self._actions, sum(self._widths))  # What each action's rows have,
        self._scale = torch.ones(sum(self._widths))  # and how to standardise what is left.

    def _channels(self, clips: Clips, rows: Rows) -> Tensor:
        action = functional.one_hot(rows.action, self._actions)
        return torch.cat([self._means(clips, rows), action], dim=1)[:, : len(self._scale)]

    def _standardised(self, channels: Tensor, rows: Rows) -> Tensor:
        return (channels - self._usual[rows.action]) * self._scale

    def _measure(self, channels: Tensor, rows: Rows) -> None:
        deviation, mean = torch.std_mean(channels, dim=0, correction=0)
        # A channel that barely varies in a few clips may vary much more in others.
        floors = [
            0.1 * part.mean().expand_as(part) + _TINY for part in deviation.split(self._widths)
        ]
        self._scale = 1 / deviation.maximum(torch.cat(floors))
        self._usual += mean
        if self.own.centre_on_action:
            seen = sum(self._layout.widths)
            action = functional.one_hot(rows.action, self._actions).T.float()
            shifts = action @ (channels - mean) / (action.sum(dim=1)[:, None] + MEAN_PRIOR_ROWS)
            self._usual[:, :seen] += shifts[:, :seen]

    def _solve(self, inputs: Tensor, signs: Tensor, weights: Tensor) -> None:
        """Logistic regression, whose prior gives each channel room by how well it separates."""
        evenly = torch.cat([torch.full([width], 1 / width) for width in self._widths])
        room = evenly * (separation(inputs, signs, weights) + _TINY) ** self.own.sharpness
        variances = self.own.prior_variance * functional.normalize(room, p=1, eps=0)
        deviations = functional.pad(variances, (0, 1), value=BIAS_VARIANCE).sqrt()
        used = weights.any(dim=1)
        inputs, signs, weights = (
            functional.pad(inputs[used], (0, 1), value=1),
            signs[used],
            weights[used],
        )
        unit = torch.zeros_like(deviations, requires_grad=True)

        def loss() -> Tensor:
            margins = signs * (inputs @ (unit * deviations).T)
            return (weights * functional.softplus(-margins)).sum() + unit.square().sum() / 2

        minimise(loss, unit)
        self.weights = unit.detach() * deviations

    def fit(self, clips: Clips, rows: dict[str, Rows]) -> None:
        labelled, training = rows["labelled"], rows["labelled"] + rows["action_only"]
        channels = self._channels(clips, training)
        self._measure(channels, training)
        inputs = self._standardised(channels, training)
        signs = torch.zeros(len(training), len(self.weights))
        signs[range(len(labelled)), self._pair[labelled.adverb]] = self._sign[
            labelled.adverb
        ].float()
        self._solve(inputs, signs, balanced(signs))
        if self.own.pseudo_label_share:
            # A row with one label is unlabelled for every other pair.
            logits = functional.pad(inputs, (0, 1), value=1) @ self.weights.T
            guesses = surest(logits, signs == 0, self.own.pseudo_label_share)
            self._solve(
                inputs, signs + guesses, balanced(signs) + PSEUDO_LABEL_WEIGHT * balanced(guesses)
            )

    def score_adverbs(self, clips: Clips, rows: Rows) -> Tensor:
        inputs = self._standardised(self._channels(clips, rows), rows)
        return self._scores(functional.pad(inputs, (0, 1), value=1))

    def save(self, path: Path) -> None:
        tensors = {"weights": self.weights, "usual": self._usual, "scale": self._scale}
        save_file(tensors, path, {"adverbs_format": "manner_probe/1"})
