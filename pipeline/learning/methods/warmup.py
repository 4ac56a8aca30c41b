"""The first phase of every method: actions alone, with the adverbs held at the identity."""

import torch
from torch import Tensor

from pipeline.learning.methods.base import ActionOnly, Method, MethodSettings
from pipeline.learning.models.attention import Batch
from pipeline.learning.models.embedding import ActionModifiers, Compositions


class WarmUp(Method):
    title = "Warm-up"

    def __init__(self, model: ActionModifiers, settings: MethodSettings, action_only: bool) -> None:
        super().__init__(model, settings)
        self._uses_action_only = action_only
        model.modifiers.requires_grad_(False)

    def start_epoch(self, epoch: int) -> bool:
        return self._uses_action_only

    def labelled_loss(self, batch: Batch, text: Compositions) -> Tensor:
        any_adverb = torch.zeros_like(batch.action)[:, None]  # All of them are still the same.
        video = self.model.embed(batch, dropout=True)
        return self.triplets(video, text, batch.action, any_adverb).action.mean()

    def action_only_loss(self, rows: ActionOnly, text: Compositions) -> Tensor:
        return self.labelled_loss(rows(None), text)
