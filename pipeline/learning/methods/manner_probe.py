"""Our own method: a classifier for each antonym pair, which first finds the channels that matter.

When a pair has few labels, most of its error comes from the hundreds of channels that are
unrelated to it. Sizes: N rows, C channels, P antonym pairs.
"""

import torch
from torch import Tensor
from torch.nn import functional

from pipeline.config.params import MannerProbeSettings
from pipeline.learning.data.clips import Rows
from pipeline.learning.methods.base import ProbeMethod, Setup
from pipeline.learning.models.inputs import floored
from pipeline.learning.models.probe import Probe, balanced

MEAN_PRIOR_ROWS = 16  # In an action's mean, the overall mean counts as this many rows.
VARIANCE_PRIOR_ROWS = 4  # In a pair's variance, the overall variance counts as this many rows.
BIAS_VARIANCE = 0.1  # It is small because both adverbs of a pair have the same total weight.
PSEUDO_LABEL_WEIGHT = 0.3
EPSILON = 1e-6


def _weighted_means(inputs: Tensor, weights: Tensor) -> Tensor:
    """P x C, from N x C inputs and N x P weights."""
    return weights.T @ inputs / weights.sum(dim=0).clamp(min=EPSILON)[:, None]


def separation(inputs: Tensor, signs: Tensor, weights: Tensor) -> Tensor:
    """P x C: the square of half the gap between the two adverbs' means, over their variance."""
    first = _weighted_means(inputs, weights * (signs == 1))
    second = _weighted_means(inputs, weights * (signs == -1))
    rows = weights.sum(dim=0).clamp(min=1)[:, None]
    within = (weights.T @ inputs.square() / rows - (first.square() + second.square()) / 2).relu()
    variance = (within * rows + VARIANCE_PRIOR_ROWS) / (rows + VARIANCE_PRIOR_ROWS)
    return (first - second).square() / 4 / variance


def most_confident(logits: Tensor, unlabelled: Tensor, share: float) -> Tensor:
    """N x P signs for the most confident `share` of the guesses.

    The share applies to each adverb separately, so that rare adverbs get pseudo-labels too.
    """
    signs = torch.zeros_like(logits)
    for sign in (1, -1):
        margins = (sign * logits * unlabelled).relu()
        ranks = margins.argsort(dim=0, descending=True, stable=True).argsort(dim=0)
        signs += sign * (ranks < (share * (margins > 0).sum(dim=0)).floor())
    return signs


class MannerProbe(ProbeMethod):
    title = "Manner probe"
    model_class = Probe
    settings_class = MannerProbeSettings
    section = "manner_probe"
    model: Probe
    settings: MannerProbeSettings

    @classmethod
    def build_model(cls, setup: Setup) -> Probe:
        # The action can be one more stream, because some actions are mostly done one way.
        return cls.model_class(setup.vocabulary, setup.streams, setup.settings.action_stream)

    def _standardise(self, means: Tensor, action: Tensor) -> None:
        model = self.model
        deviation, mean = torch.std_mean(model.channels(means, action), dim=0, correction=0)
        model.scale = 1 / floored(deviation, model.widths)
        model.action_means.add_(mean)
        if self.settings.centre_on_action:
            channels = means.shape[1]  # The action stream's channels come after these.
            rows = action.bincount(minlength=len(model.action_means))[:, None]
            sums = torch.zeros(len(rows), channels).index_add_(0, action, means - mean[:channels])
            model.action_means[:, :channels] += sums / (rows + MEAN_PRIOR_ROWS)

    def _solve(self, inputs: Tensor, signs: Tensor, weights: Tensor) -> None:
        """A channel that separates a pair well gets a large prior variance for that pair."""
        stream_shares = torch.cat([torch.full([width], 1 / width) for width in self.model.widths])
        relevance = (
            separation(inputs[:, :-1], signs, weights) + EPSILON
        ) ** self.settings.sharpness
        shares = functional.normalize(stream_shares * relevance, p=1, eps=0)
        variances = functional.pad(
            self.settings.prior_variance * shares, (0, 1), value=BIAS_VARIANCE
        )
        self.model.solve(inputs, signs, weights, variances)

    def fit(self, means: Tensor, labelled: Rows, action_only: Rows) -> None:
        model = self.model
        rows = labelled + action_only
        self._standardise(means[rows.clip], rows.action)
        inputs = model.inputs(means[rows.clip], rows.action)
        signs = model.vocabulary.signs(rows.adverb)
        self._solve(inputs, signs, balanced(signs))
        if share := self.settings.pseudo_label_share:
            # A row with one label is unlabelled for every other pair.
            guesses = most_confident(inputs @ model.weights.T, signs == 0, share)
            weights = balanced(signs) + PSEUDO_LABEL_WEIGHT * balanced(guesses)
            self._solve(inputs, signs + guesses, weights)
