"""FixMatch (Sohn et al., 2020), as in supplement D: a weak view labels a strong view."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from pipeline.learning.methods.base import ActionOnly, SharedSettings
from pipeline.learning.methods.pseudo_label import PseudoLabel
from pipeline.learning.models.embedding import ActionModifiers, Compositions


class FixMatch(PseudoLabel):
    title = "FixMatch"
    views = ("weak", "strong")
    reads = ("tau",)

    def __init__(
        self, model: ActionModifiers, shared: SharedSettings, settings: Any = None
    ) -> None:
        super().__init__(model, replace(shared, thresholding="fixed"), settings)

    def action_only_loss(self, batch_in: ActionOnly, text: Compositions) -> Tensor:
        with torch.no_grad():
            teacher = self.model.embed(batch_in("weak"))
        strong = batch_in("strong")
        student = self.model.embed(strong, dropout=True)
        return self.pseudo_label_loss(teacher, student, strong.action, text)
