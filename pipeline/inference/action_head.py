"""Which known action a clip shows: a logistic regression on its mean features.

Every method gets the same one, since most of them have no score for an action.
"""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from pipeline.inference.calibration import fit_temperature
from pipeline.learning.data.clips import Rows
from pipeline.learning.models.inputs import StreamLayout
from pipeline.learning.models.linear import linear
from pipeline.learning.models.probe import minimise

LOGIT_PRIOR_VARIANCE = 100


@dataclass(frozen=True)
class ActionHead:
    mean: Tensor  # Channels
    scale: Tensor  # Under which no training clip is further than 1 from the mean.
    weight: Tensor  # Actions x channels
    bias: Tensor

    def logits(self, means: Tensor) -> Tensor:
        return functional.linear(means - self.mean, self.weight, self.bias)

    def distance(self, means: Tensor) -> Tensor:
        return ((means - self.mean) * self.scale).norm(dim=1)

    @classmethod
    def fit(cls, means: Tensor, widths: list[int], actions: int, rows: dict[str, Rows]) -> Self:
        """Action-only rows teach it too, and validation rows set its temperature."""
        training, held_out = rows["labelled"] + rows["action_only"], rows["validation"]
        clip, action = torch.stack([training.clip, training.action]).unique(dim=1)
        layout = StreamLayout(widths, heads=1, standardise=True)
        layout.measure([means[clip]])
        scale = layout.scale * (LOGIT_PRIOR_VARIANCE / min(widths) / len(widths)) ** 0.5
        inputs = functional.pad((means[clip] - layout.mean) * scale, (0, 1), value=1)
        unit = torch.zeros(actions, inputs.shape[1], requires_grad=True)

        def loss() -> Tensor:
            fit = functional.cross_entropy(linear(inputs, unit), action, reduction="sum")
            return fit + unit.square().sum() / 2

        minimise(loss, unit)
        reach = inputs[:, :-1].norm(dim=1).max().clamp(min=1e-6)
        head = cls(layout.mean, scale / reach, unit.detach()[:, :-1] * scale, unit.detach()[:, -1])
        temperature = fit_temperature(head.logits(means[held_out.clip]), held_out.action)
        return replace(head, weight=head.weight / temperature, bias=head.bias / temperature)
