"""Pseudo-Label (Lee, 2013), as in supplement D. FixMatch and Pseudo-Adverbs build on it."""

from typing import ClassVar

import torch
from torch import Tensor

from pipeline.learning.methods.base import ActionOnly, Method, MethodSettings
from pipeline.learning.models.embedding import ActionModifiers, Compositions
from pipeline.learning.pseudo_labels import Tally, propose, pseudo_label_losses


class PseudoLabel(Method):
    title = "Pseudo-Label"
    uses_action_only = True
    reads: ClassVar[tuple[str, ...]] = ("delay_epochs",)
    thresholds: Tensor

    def __init__(self, model: ActionModifiers, settings: MethodSettings) -> None:
        super().__init__(model, settings)
        # Past one label for each pair, a clip would get an adverb and its antonym.
        self._k = min(settings.k, len(model.antonym) // 2)
        if self._k < settings.k:
            self.note = f"k is capped at {self._k}, the number of antonym pairs."
        threshold = 0.0 if settings.thresholding == "none" else settings.tau
        self.thresholds = torch.full(model.antonym.shape, threshold)

    def start_epoch(self, epoch: int) -> bool:
        self.tally = Tally(len(self.thresholds), self.thresholds.device)
        # With no threshold to hold back early guesses, the adverbs get time to form first.
        return self.settings.thresholding != "none" or super().start_epoch(epoch)

    def action_only_loss(self, rows: ActionOnly, text: Compositions) -> Tensor:
        batch = rows(None)
        judged, trained = self.model.embeddings(batch, dropouts=(False, True))
        return self.pseudo_label_loss(judged, trained, batch.action, text)

    def pseudo_label_loss(
        self, judged: Tensor, trained: Tensor, action: Tensor, text: Compositions
    ) -> Tensor:
        """Labels each clip by one embedding of it, and trains the other towards those labels."""
        assert self.tally is not None
        with torch.no_grad():
            distances = text.distance_to_all(judged, action)
            adverb, sureness = propose(
                distances, self.model.antonym, self._k, self.settings.selection
            )
            accepted = sureness > self.thresholds[adverb]
            self.tally.add(adverb, sureness, accepted)
        triplets = self.triplets(trained, text, action, adverb)
        by_rank = torch.add(*pseudo_label_losses(triplets, accepted))
        return by_rank.sum() if self.settings.ranks == "sum" else by_rank.mean()
