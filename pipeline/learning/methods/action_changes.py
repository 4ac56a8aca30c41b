"""Action Changes (Moltisanti et al., 2023): one output for each adverb, classified or regressed."""

from typing import ClassVar, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.config.params import Model, OwnSchedule
from pipeline.learning.data.batch import Batch
from pipeline.learning.data.clips import Rows
from pipeline.learning.data.vocabulary import Vocabulary
from pipeline.learning.kernels.linear import Linear
from pipeline.learning.methods.base import FreshNetworkMethod, Setup
from pipeline.learning.models.attention import VideoModel

HIDDEN_LAYERS = 3
DROPOUT = 0.1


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


class Classification(FreshNetworkMethod):
    title: ClassVar[str] = "Action Changes CLS"
    model_class = ActionChangesModel
    settings_class = OwnSchedule
    section = "action_changes"
    model: ActionChangesModel

    def labelled_loss(self, batch: Batch, text: None) -> Tensor:
        return functional.cross_entropy(self.model.scores(batch, text, dropout=True), batch.adverb)


def _compositions(labelled: Rows) -> Tensor:
    """The distinct labels, as a row of actions above a row of adverbs."""
    return torch.stack([labelled.action, labelled.adverb]).unique(dim=1)


def _texts_of_labels(vocabulary: Vocabulary, labelled: Rows) -> list[list[str]]:
    """For each composition: its action, its adverb, their phrase, and the antonym's phrase."""
    texts = []
    for action_index, adverb_index in _compositions(labelled).T.tolist():
        action = vocabulary.actions[action_index]
        adverb = vocabulary.adverbs[adverb_index]
        antonym = vocabulary.antonyms[adverb_index]
        texts.append([action, adverb, f"{action} {adverb}", f"{action} {antonym}"])
    return texts


class Regression(Classification):
    title = "Action Changes REG"
    changes: Tensor  # Actions x adverbs: how much the adverb changes the action, if it is a label.

    @classmethod
    def texts(cls, vocabulary: Vocabulary, labelled: Rows) -> list[str]:
        of_labels = [text for texts in _texts_of_labels(vocabulary, labelled) for text in texts]
        return [*vocabulary.actions, *of_labels]

    @classmethod
    def create(cls, setup: Setup) -> Self:
        method = super().create(setup)
        vocabulary = setup.vocabulary
        columns = zip(*_texts_of_labels(vocabulary, setup.labelled), strict=True)
        actions, adverbs, phrases, opposites = map(setup.words, columns)
        similarity = torch.cosine_similarity(actions, adverbs).abs()
        action, adverb = _compositions(setup.labelled)
        method.changes = torch.zeros(len(vocabulary.actions), len(vocabulary.adverbs))
        method.changes[action, adverb] = (phrases - opposites).norm(dim=1) * similarity
        return method

    def labelled_loss(self, batch: Batch, text: None) -> Tensor:
        scores = self.model.scores(batch, text, dropout=True)
        adverb = batch.adverb[:, None]
        change = self.changes[batch.action[:, None], adverb]
        target = torch.zeros_like(scores)
        target.scatter_(1, adverb, change)
        target.scatter_(1, self.model.antonym[adverb], -change)
        return functional.mse_loss(scores, target)
