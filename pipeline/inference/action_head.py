"""Predicts which known action a clip shows, by logistic regression on its mean features.

Most methods have no score for an action, so every saved model gets this classifier.
Sizes: C channels, A actions.
"""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from pipeline.inference.calibration import fit_temperature
from pipeline.learning.data.clips import RowsByRole
from pipeline.learning.kernels.linear import linear
from pipeline.learning.models.inputs import StreamLayout
from pipeline.learning.models.probe import minimise

LOGIT_PRIOR_VARIANCE = 100


@dataclass(frozen=True)
class ActionHead:
    mean: Tensor  # C
    scale: Tensor  # C. It puts every training clip within a distance of 1 from the mean.
    weight: Tensor  # A x C
    bias: Tensor  # A

    def logits(self, means: Tensor) -> Tensor:
        return functional.linear(means - self.mean, self.weight, self.bias)

    def distance(self, means: Tensor) -> Tensor:
        """Returns each clip's scaled distance from the mean of the training clips."""
        return ((means - self.mean) * self.scale).norm(dim=1)

    @classmethod
    def fit(
        cls,
        means: Tensor,
        widths: list[int],
        actions: int,
        rows: RowsByRole,
        folds: list[RowsByRole],
    ) -> Self:
        """Trains on `rows`, and fits a temperature on validation rows or on the folds' tests."""
        head = cls._uncalibrated(means, widths, actions, rows)
        validation = rows["validation"]
        logits = [head.logits(means[validation.clip])]
        targets = [validation.action]
        for fold in folds:
            # The final head has seen every action, so an action that is new to a fold says nothing.
            trained_actions = (fold["labelled"] + fold["action_only"]).action
            test = fold["test"][torch.isin(fold["test"].action, trained_actions)]
            logits.append(cls._uncalibrated(means, widths, actions, fold).logits(means[test.clip]))
            targets.append(test.action)
        temperature = fit_temperature(torch.cat(logits), torch.cat(targets))
        return replace(head, weight=head.weight / temperature, bias=head.bias / temperature)

    @classmethod
    def _uncalibrated(
        cls, means: Tensor, widths: list[int], actions: int, rows: RowsByRole
    ) -> Self:
        training = rows["labelled"] + rows["action_only"]
        clip, action = torch.stack([training.clip, training.action]).unique(dim=1)
        layout = StreamLayout(widths, heads=1, standardise=True)
        layout.measure([means[clip]])
        scale = layout.scale * (LOGIT_PRIOR_VARIANCE / min(widths) / len(widths)) ** 0.5
        # The last input is always 1, so the last column of the parameters is the bias.
        inputs = functional.pad((means[clip] - layout.mean) * scale, (0, 1), value=1)
        parameters = torch.zeros(actions, inputs.shape[1], requires_grad=True)

        def loss() -> Tensor:
            error = functional.cross_entropy(linear(inputs, parameters), action, reduction="sum")
            return error + parameters.square().sum() / 2

        minimise(loss, parameters)
        fitted = parameters.detach()
        largest_distance = inputs[:, :-1].norm(dim=1).max().clamp(min=1e-6)
        return cls(layout.mean, scale / largest_distance, fitted[:, :-1] * scale, fitted[:, -1])
