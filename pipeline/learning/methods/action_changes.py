"""Action Changes (Moltisanti et al., 2023): an output for each adverb, classified or regressed.

Sizes: B clips, A actions, M adverbs.
"""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.config.params import Model
from pipeline.learning.data.vocabulary import Vocabulary
from pipeline.learning.methods.base import MethodSettings, Objective, Start
from pipeline.learning.models.attention import Batch, VideoModel
from pipeline.learning.models.linear import Linear

HIDDEN_LAYERS, DROPOUT = 3, 0.1


class ActionChangesModel(VideoModel):
    kind = "action_changes"

    def __init__(self, vocabulary: Vocabulary, streams: dict[str, int], settings: Model) -> None:
        super().__init__(vocabulary, streams, settings)
        self.action_vectors = nn.Parameter(self.action_vectors)  # The queries are trained.
        width = settings.width
        self.hidden = nn.ModuleList(Linear(width, width) for _ in range(HIDDEN_LAYERS))
        self.last = Linear(width, len(vocabulary.adverbs))

    def scores(self, batch: Batch, text: None, dropout: bool = False) -> Tensor:
        hidden = self.embed(batch, dropout)
        for layer in self.hidden:
            hidden = functional.dropout(layer(hidden).relu(), DROPOUT, dropout)
        return self.last(hidden)


class Classification(Objective):
    title = "Action Changes CLS"
    section = "action_changes"
    model: ActionChangesModel

    @classmethod
    def starting(cls, start: Start, settings: MethodSettings) -> Self:
        return cls(start.fresh(ActionChangesModel), settings)

    def labelled_loss(self, batch: Batch, text: None) -> Tensor:
        return functional.cross_entropy(self.model.scores(batch, text, dropout=True), batch.adverb)


class Regression(Classification):
    title = "Action Changes REG"
    changes: Tensor  # A x M: how much the adverb changes the action, where that is labelled.

    @classmethod
    def starting(cls, start: Start, settings: MethodSettings) -> Self:
        method, vocabulary = super().starting(start, settings), start.warm.vocabulary
        pairs = torch.stack([start.labelled.action, start.labelled.adverb]).unique(dim=1)
        actions = [vocabulary.actions[action] for action in pairs[0]]
        adverbs = [vocabulary.adverbs[adverb] for adverb in pairs[1]]
        done, undone = (
            start.words(
                [f"{action} {manners[n]}" for action, n in zip(actions, pairs[1], strict=True)]
            )
            for manners in (vocabulary.adverbs, vocabulary.antonyms)
        )
        fit = torch.cosine_similarity(start.words(actions), start.words(adverbs)).abs()
        changes = torch.zeros(len(vocabulary.actions), len(vocabulary.adverbs))
        changes[*pairs] = (done - undone).norm(dim=1) * fit
        method.changes = changes
        return method

    def labelled_loss(self, batch: Batch, text: None) -> Tensor:
        scores, adverb = self.model.scores(batch, text, dropout=True), batch.adverb[:, None]
        change = self.changes[batch.action[:, None], adverb]
        target = torch.zeros_like(scores).scatter_(1, adverb, change)
        return functional.mse_loss(scores, target.scatter_(1, self.model.antonym[adverb], -change))
