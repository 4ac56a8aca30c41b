"""Pseudo-Adverbs (Doughty and Snoek, 2022): several labels a clip, and adaptive thresholds."""

import torch
from torch import Tensor

from pipeline.learning.embedding import ActionModifiers, Batch, Compositions
from pipeline.learning.methods.base import Method, MethodSettings
from pipeline.learning.pseudo_labels import Tally, confidence, pseudo_label_losses


class PseudoAdverbs(Method):
    title = "Pseudo-Adverbs"
    is_adaptive = True
    thresholds: Tensor

    def __init__(self, model: ActionModifiers, settings: MethodSettings) -> None:
        super().__init__(model, settings)
        assert settings.k is not None
        assert settings.tau is not None
        assert settings.smoothing is not None
        self._tau, self._smoothing = settings.tau, settings.smoothing
        # Past one label for each pair, a clip would get an adverb and its antonym.
        self._k = min(settings.k, len(model.antonym) // 2)
        if self._k < settings.k:
            self.note = f"k is capped at {self._k}, the number of antonym pairs."
        self.thresholds = torch.full(model.antonym.shape, self._tau, device=model.antonym.device)

    def start_epoch(self, epoch: int) -> bool:
        if self.tally is not None and self.tally.proposed.any():
            self.thresholds = self.tally.adaptive_thresholds(self._tau, self._smoothing)
        self.tally = Tally(len(self.thresholds), self.thresholds.device)
        return True

    def action_only_loss(self, batch: Batch, text: Compositions) -> Tensor:
        assert self.tally is not None
        attention = self.model.attention(batch)
        with torch.no_grad():
            distances = text.distance_to_all(self.model.pool(batch, attention), batch.action)
            sureness, adverb = confidence(distances, self.model.antonym).topk(self._k)
            accepted = sureness > self.thresholds[adverb]
            self.tally.add(adverb, sureness, accepted)
        video = self.model.pool(batch, attention, dropout=True)
        triplets = self.triplets(video, text, batch.action, adverb)
        by_rank = torch.add(*pseudo_label_losses(triplets, accepted))
        return by_rank.sum() if self.settings.ranks == "sum" else by_rank.mean()
