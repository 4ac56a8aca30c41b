"""A logistic regression for each antonym pair, on a clip's mean features.

Sizes: N rows, C channels, P antonym pairs, M adverbs.
"""

from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.learning.data.vocabulary import Vocabulary
from pipeline.learning.models.linear import linear

MAX_ITERATIONS = 300


def minimise(loss: Callable[[], Tensor], weights: Tensor) -> None:
    optimiser = torch.optim.LBFGS(
        [weights], max_iter=MAX_ITERATIONS, history_size=10, line_search_fn="strong_wolfe"
    )

    def step() -> Tensor:
        optimiser.zero_grad()
        (value := loss()).backward()
        return value

    optimiser.step(step)


def balanced(signs: Tensor) -> Tensor:
    """N x P weights for signs of 1, -1 and 0, under which an adverb equals its antonym."""
    firsts, seconds = (signs > 0).sum(dim=0), (signs < 0).sum(dim=0)
    own = torch.where(signs > 0, firsts, seconds).clamp(min=1)
    return signs.abs() * (firsts + seconds) / (2 * own)


def logistic_loss(logits: Tensor, signs: Tensor, weights: Tensor) -> Tensor:
    return (weights * functional.softplus(-signs * logits)).sum()


class Probe(nn.Module):
    kind: ClassVar[str] = "probe"
    usual: Tensor  # Actions x C: what each action's rows have,
    scale: Tensor  # C: and how to standardise what is left.
    weights: Tensor  # P x (C + 1), with the bias last.

    def __init__(
        self, vocabulary: Vocabulary, streams: dict[str, int], action_stream: bool = False
    ) -> None:
        super().__init__()
        self.vocabulary, self.streams = vocabulary, streams
        self.options: dict[str, Any] = {"action_stream": action_stream}
        actions = len(vocabulary.actions)
        self.widths = [*streams.values(), *([actions] if action_stream else [])]
        adverb, antonym = torch.arange(len(vocabulary.adverbs)), vocabulary.antonym_indices
        # A pair has one logit, which counts for its first adverb and against the second.
        firsts, self._pair = adverb.minimum(torch.tensor(antonym)).unique(return_inverse=True)
        self._sign = (torch.tensor(antonym) - adverb).sign().float()
        self.register_buffer("usual", torch.zeros(actions, sum(self.widths)))
        self.register_buffer("scale", torch.ones(sum(self.widths)))
        self.register_buffer("weights", torch.zeros(len(firsts), sum(self.widths) + 1))

    def channels(self, means: Tensor, action: Tensor) -> Tensor:
        if not self.options["action_stream"]:
            return means
        return torch.cat([means, functional.one_hot(action, len(self.usual))], dim=1)

    def inputs(self, means: Tensor, action: Tensor) -> Tensor:
        """N x (C + 1). The last is 1, for the bias."""
        inputs = functional.pad(self.channels(means, action), (0, 1), value=1)
        inputs[:, :-1].sub_(self.usual[action]).mul_(self.scale)
        return inputs

    def signs(self, adverb: Tensor) -> Tensor:
        """N x P, from each row's adverb. A row has 0 for the other pairs, and for all if hidden."""
        own_pair = functional.one_hot(self._pair[adverb], len(self.weights))
        return own_pair * (self._sign[adverb] * (adverb >= 0))[:, None]

    def solve(self, inputs: Tensor, signs: Tensor, weights: Tensor, variances: Tensor) -> None:
        """The likeliest weights, under a Gaussian prior with these P x (C + 1) variances."""
        if not (used := weights.any(dim=1)).all():
            inputs, signs, weights = inputs[used], signs[used], weights[used]
        deviations, unit = variances.sqrt(), torch.zeros_like(self.weights, requires_grad=True)

        def loss() -> Tensor:
            logits = linear(inputs, unit * deviations)
            return logistic_loss(logits, signs, weights) + unit.square().sum() / 2

        minimise(loss, unit)
        self.weights = unit.detach() * deviations

    def scores(self, means: Tensor, action: Tensor) -> Tensor:
        """N x M; higher is likelier."""
        return linear(self.inputs(means, action), self.weights)[:, self._pair] * self._sign
