"""Any trained model, on features as their streams give them.

Sizes: N clips, K actions for each, M adverbs, P antonym pairs, T seconds of one clip.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from pipeline.learning.data.clips import Clips, Rows
from pipeline.learning.models.attention import Batch, VideoModel
from pipeline.learning.models.probe import Probe


def means_of(clips: Sequence[Tensor]) -> Tensor:
    return torch.stack([seconds.mean(dim=0) for seconds in clips])


class Scorer:
    def __init__(self, model: VideoModel | Probe) -> None:
        self.model = model.requires_grad_(False)
        self.pairs = model.vocabulary.pairs
        adverbs = model.vocabulary.adverbs
        self._first, self._second = torch.tensor(
            [list(map(adverbs.index, p)) for p in self.pairs]
        ).T

    @cached_property
    def _text(self) -> Any:
        return None if isinstance(self.model, Probe) else self.model.text_for_scoring()

    @staticmethod
    def _batch(model: VideoModel, clips: Sequence[Tensor], clip: Tensor, action: Tensor) -> Batch:
        lengths = torch.tensor(list(map(len, clips)))
        table = Clips.end_to_end(model.layout(torch.cat(list(clips))), lengths)
        return table.batch(Rows(clip, action, torch.full_like(clip, -1)))

    def scores(self, clips: Sequence[Tensor], actions: Tensor) -> Tensor:
        """N x K x M, at N x K actions."""
        clip, action = (
            torch.arange(len(clips)).repeat_interleave(actions.shape[1]),
            actions.flatten(),
        )
        if isinstance(self.model, Probe):
            scores = self.model.scores(means_of(clips)[clip], action)
        else:
            scores = self.model.scores(self._batch(self.model, clips, clip, action), self._text)
        return scores.unflatten(0, actions.shape)

    def leads(self, scores: Tensor) -> Tensor:
        """From M scores to P leads of each pair's first adverb."""
        return scores[..., self._first] - scores[..., self._second]

    def attention(self, seconds: Tensor, action: int) -> Tensor:
        """P x T shares. A probe weighs all seconds alike, so its are of the winner's evidence."""
        if isinstance(self.model, Probe):
            leads = self.leads(self.model.scores(seconds, torch.full([len(seconds)], action))).T
            evidence = (leads * leads.mean(dim=1, keepdim=True).sign()).relu() + 1e-9
            return evidence / evidence.sum(dim=1, keepdim=True)
        batch = self._batch(self.model, [seconds], torch.tensor([0]), torch.tensor([action]))
        weights = self.model.attention(batch, batch.seconds.gathered())
        return weights.mean(dim=1).expand(len(self.pairs), -1)
