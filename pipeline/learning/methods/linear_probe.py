"""A baseline with no embedding: class-balanced logistic regression for each antonym pair."""

from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

from pipeline.learning.data import Clips, Rows
from pipeline.learning.inputs import StreamLayout
from pipeline.learning.vocabulary import Vocabulary
from pipeline.params import ProbeSettings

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


class LinearProbe:
    """It sees a clip's mean features and not its action, and nothing in it is random."""

    title: ClassVar[str] = "Linear probe"
    uses_action_only: ClassVar[bool] = False
    views: ClassVar[tuple[str, ...]] = ()
    reads: ClassVar[tuple[str, ...]] = ()
    section: ClassVar[str] = "linear_probe"

    def __init__(self, vocabulary: Vocabulary, widths: list[int], own: ProbeSettings) -> None:
        self.own = own
        self._layout = StreamLayout(widths, heads=1, standardise=True)
        self._antonym = torch.tensor(vocabulary.antonym_indices)
        adverb = torch.arange(len(self._antonym))
        # A pair has one logit, which counts for its first adverb and against the second.
        firsts, self._pair = adverb.minimum(self._antonym).unique(return_inverse=True)
        self._sign = (self._antonym - adverb).sign()
        self.weights = torch.zeros(len(firsts), sum(widths) + 1, requires_grad=True)

    def _means(self, clips: Clips, rows: Rows) -> Tensor:
        ranges = zip(clips.first[rows.clip].tolist(), clips.length[rows.clip].tolist(), strict=True)
        return torch.stack([clips.seconds[first:][:length].mean(dim=0) for first, length in ranges])

    def _inputs(self, means: Tensor) -> Tensor:
        return functional.pad(self._layout(means)[:, 0], (0, 1), value=1)  # The 1 is for a bias.

    def _scores(self, inputs: Tensor) -> Tensor:
        return (inputs @ self.weights.T)[:, self._pair] * self._sign

    def loss(self, inputs: Tensor, adverb: Tensor) -> Tensor:
        """An adverb weighs as much as its antonym, and the weights have a Gaussian prior."""
        counts = adverb.bincount(minlength=len(self._antonym))
        balance = (counts + counts[self._antonym])[adverb] / (2 * counts[adverb])
        margins = self._scores(inputs).gather(1, adverb[:, None])[:, 0]
        prior = self.weights.square().sum() / (2 * self.own.prior_variance)
        return (balance * functional.softplus(-margins)).sum() + prior

    def fit(self, clips: Clips, rows: dict[str, Rows]) -> None:
        labelled = rows["labelled"]
        means = self._means(clips, labelled)
        self._layout.measure(means)
        inputs = self._inputs(means)
        minimise(lambda: self.loss(inputs, labelled.adverb), self.weights)

    @torch.no_grad()
    def score_adverbs(self, clips: Clips, rows: Rows) -> Tensor:
        return self._scores(self._inputs(self._means(clips, rows)))

    def save(self, path: Path) -> None:
        tensors = {"weights": self.weights.detach(), **self._layout.state_dict()}
        save_file(tensors, path, {"adverbs_format": "linear_probe/1"})
