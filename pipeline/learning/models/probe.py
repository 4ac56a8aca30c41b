"""Models that read only a clip's mean features, and the logistic regression of the two probes.

Sizes: N rows, C channels, P antonym pairs, M adverbs.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from pipeline.learning.data.vocabulary import Vocabulary
from pipeline.learning.kernels.linear import linear
from pipeline.learning.models.base import AdverbModel, clip_means
from pipeline.learning.optimisers import LBFGS

MAX_ITERATIONS = 300
RULE_DEVIATION = 0.5  # How far labels are expected to move the weight of a rule from 1.
# The name of a probe's `action_means` in its weights file.
STORED_ACTION_MEANS = "usual"


def minimise(loss: Callable[[], Tensor], weights: Tensor) -> None:
    """Changes `weights` in place, by L-BFGS."""
    optimiser = LBFGS(
        [weights], max_iter=MAX_ITERATIONS, history_size=10, line_search_fn="strong_wolfe"
    )

    def step() -> Tensor:
        optimiser.zero_grad()
        value = loss()
        value.backward()
        return value

    optimiser.step(step)


def balanced(signs: Tensor) -> Tensor:
    """N x P weights for signs of 1, -1 and 0. Both adverbs of a pair get the same total."""
    firsts = (signs > 0).sum(dim=0)
    seconds = (signs < 0).sum(dim=0)
    with_same_adverb = torch.where(signs > 0, firsts, seconds).clamp(min=1)
    return signs.abs() * (firsts + seconds) / (2 * with_same_adverb)


class MeansModel(AdverbModel):
    """A subclass only has to define `scores`."""

    uses_means_only = True

    def scores(self, means: Tensor, action: Tensor) -> Tensor:
        """N x M, from N x C mean features and N actions. A higher score means a likelier adverb."""
        raise NotImplementedError

    @torch.no_grad()
    def score_clips(self, clips: Sequence[Tensor], actions: Tensor) -> Tensor:
        means = clip_means(clips).repeat_interleave(actions.shape[1], dim=0)
        return self.scores(means, actions.flatten()).unflatten(0, actions.shape)

    @torch.no_grad()
    def second_shares(self, seconds: Tensor, action: int) -> Tensor:
        """A mean weighs all seconds alike, so these are shares of the evidence for the winner."""
        scores = self.scores(seconds, torch.full([len(seconds)], action))
        margins = self.vocabulary.margins(scores).T
        evidence = (margins * margins.mean(dim=1, keepdim=True).sign()).relu() + 1e-9
        return evidence / evidence.sum(dim=1, keepdim=True)


class Probe(MeansModel):
    """A logistic regression for each antonym pair."""

    kind = "probe"
    scale: Tensor  # C: it standardises the channels after `action_means` is subtracted.
    weights: Tensor  # P x (C + 1), with the bias last.
    rules: Tensor | None  # The same for the no-label rules, which read the means as they are.

    def __init__(
        self,
        vocabulary: Vocabulary,
        streams: dict[str, int],
        action_stream: bool = False,
        has_rules: bool = False,
    ) -> None:
        super().__init__(vocabulary, streams)
        self.options = {"action_stream": action_stream, "has_rules": has_rules}
        rules = torch.zeros(len(vocabulary.pairs), sum(streams.values()) + 1)
        self.register_buffer("rules", rules if has_rules else None)
        self.widths = list(streams.values())
        if action_stream:
            self.widths.append(len(vocabulary.actions))
        channels = sum(self.widths)
        self.register_buffer(STORED_ACTION_MEANS, torch.zeros(len(vocabulary.actions), channels))
        self.register_buffer("scale", torch.ones(channels))
        self.register_buffer("weights", torch.zeros(len(vocabulary.pairs), channels + 1))
        # A pair has one logit, which counts for its first adverb and against its second.
        signs = vocabulary.signs(torch.arange(len(vocabulary.adverbs)))
        self._pair_of_adverb = signs.abs().argmax(dim=1)
        self._sign_of_adverb = signs.sum(dim=1)

    @property
    def action_means(self) -> Tensor:
        """Actions x C"""
        return self.get_buffer(STORED_ACTION_MEANS)

    def channels(self, means: Tensor, action: Tensor) -> Tensor:
        """N x C: the mean features, followed by the one-hot action if it is a stream."""
        if not self.options["action_stream"]:
            return means
        return torch.cat([means, functional.one_hot(action, len(self.action_means))], dim=1)

    def inputs(self, means: Tensor, action: Tensor) -> Tensor:
        """N x (C + 1): the standardised channels, followed by a 1 for the bias."""
        inputs = functional.pad(self.channels(means, action), (0, 1), value=1)
        inputs[:, :-1].sub_(self.action_means[action]).mul_(self.scale)
        return inputs

    def rule_logits(self, means: Tensor) -> Tensor:
        """N x P, with zeros for the pairs that have no rule."""
        if self.rules is None:
            return means.new_zeros(len(means), len(self.weights))
        return linear(means, self.rules[:, :-1]) + self.rules[:, -1]

    def solve(self, means: Tensor, action: Tensor, signs: Tensor, variances: Tensor) -> None:
        """Finds the likeliest weights under a Gaussian prior with these P x (C + 1) variances.

        They correct the rules, whose own strength is fitted too. `signs` is N x P.
        """
        # A row counts for one pair only. With the rows in that order, no other product is needed.
        pair, row = signs.T.nonzero(as_tuple=True)
        rows_by_pair = pair.bincount(minlength=len(self.weights)).tolist()
        inputs_by_pair = self.inputs(means[row], action[row]).split(rows_by_pair)
        rule_logits = self.rule_logits(means)[row, pair]
        row_weights = balanced(signs)[row, pair]
        row_signs = signs[row, pair]
        deviations = variances.sqrt()
        # The last column is the change in each rule's strength.
        unknowns = functional.pad(torch.zeros_like(self.weights), (0, 1)).requires_grad_()

        def weights_and_strengths() -> tuple[Tensor, Tensor]:
            return unknowns[:, :-1] * deviations, 1 + RULE_DEVIATION * unknowns[:, -1]

        def loss() -> Tensor:
            weights, strengths = weights_and_strengths()
            logits = torch.cat(list(map(torch.mv, inputs_by_pair, weights)))
            logits = logits + strengths[pair] * rule_logits
            logistic_loss = (row_weights * functional.softplus(-row_signs * logits)).sum()
            return logistic_loss + unknowns.square().sum() / 2

        minimise(loss, unknowns)
        with torch.no_grad():
            self.weights, strengths = weights_and_strengths()
        if self.rules is not None:
            self.rules = self.rules * strengths[:, None]

    def scores(self, means: Tensor, action: Tensor) -> Tensor:
        logits = linear(self.inputs(means, action), self.weights) + self.rule_logits(means)
        return logits[:, self._pair_of_adverb] * self._sign_of_adverb
