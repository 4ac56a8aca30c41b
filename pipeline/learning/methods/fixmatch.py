"""FixMatch (Sohn et al., 2020), as in supplement D: a weak view labels a strong one."""

from dataclasses import replace

import torch
from torch import Tensor

from pipeline.learning.methods.base import ActionOnly, MethodSettings
from pipeline.learning.methods.pseudo_label import PseudoLabel
from pipeline.learning.models.embedding import ActionModifiers, Compositions


class FixMatch(PseudoLabel):
    title = "FixMatch"
    views = ("weak", "strong")
    reads = ("tau",)

    def __init__(self, model: ActionModifiers, settings: MethodSettings) -> None:
        super().__init__(model, replace(settings, thresholding="fixed"))

    def action_only_loss(self, rows: ActionOnly, text: Compositions) -> Tensor:
        with torch.no_grad():
            weak = self.model.embed(rows("weak"))
        strong = rows("strong")
        trained = self.model.embed(strong, dropout=True)
        return self.pseudo_label_loss(weak, trained, strong.action, text)
