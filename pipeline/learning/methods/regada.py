"""ReGaDa (Hummel et al., 2023): a gated composition of adverb and action, and a regression to it.

Sizes: B clips, N compositions, A actions, M adverbs, E embedding width.
"""

from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.config.params import Model, ReGaDaSettings
from pipeline.learning.data.batch import Batch
from pipeline.learning.data.clips import Rows
from pipeline.learning.data.vocabulary import Vocabulary
from pipeline.learning.kernels.linear import Linear
from pipeline.learning.losses import draw_other_actions
from pipeline.learning.methods.base import FreshNetworkMethod, Setup
from pipeline.learning.models.attention import VideoModel

MARGIN = 1.0
LEAKY_SLOPE = 0.2


def _normalised(words: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """Batch norm over all compositions. Each word is in equally many, so the words are enough."""
    if len(words) == 1:  # A single action equals its own mean.
        return shift[None]
    return functional.batch_norm(words, None, None, scale, shift, training=True)


class _Branch(nn.Module):
    """The gate or the residual: batch norm, followed by layers."""

    def __init__(self, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.ones(2 * width))
        self.shift = nn.Parameter(torch.zeros(2 * width))
        self.hidden = nn.ModuleList(Linear(2 * width, 2 * width) for _ in range(layers - 1))
        self.last = Linear(2 * width, width)
        self._dropout = dropout

    def forward(
        self, adverbs: Tensor, actions: Tensor, adverb: Tensor, action: Tensor, dropout: bool
    ) -> Tensor:
        """N x E, from the vectors of all words and the N indices of each kind."""
        first, *later = cast(list[Linear], [*self.hidden, self.last])
        # The first layer is linear, so each of its halves is applied once to each word.
        scales = self.scale.chunk(2)
        shifts = self.shift.chunk(2)
        weights = first.weight.chunk(2, dim=1)
        by_adverb = functional.linear(_normalised(adverbs, scales[0], shifts[0]), weights[0])
        by_action = functional.linear(_normalised(actions, scales[1], shifts[1]), weights[1])
        hidden = by_adverb.index_select(0, adverb) + by_action.index_select(0, action) + first.bias
        for layer in later:
            hidden = functional.dropout(hidden, self._dropout, dropout)
            hidden = layer(functional.leaky_relu(hidden, LEAKY_SLOPE))
        return hidden


class ReGaDaModel(VideoModel):
    kind = "regada"
    adverb_words: Tensor
    action_words: Tensor

    def __init__(
        self,
        vocabulary: Vocabulary,
        streams: dict[str, int],
        settings: Model,
        text_width: int,
        own: dict[str, Any],
    ) -> None:
        """`own` holds the fields of ReGaDaSettings. Weights files store it under this name."""
        super().__init__(vocabulary, streams, settings)
        self.options = {"text_width": text_width, "own": own}
        regada = ReGaDaSettings(**own)
        self._video_dropout = regada.video_dropout
        width = settings.width
        self.register_buffer("adverb_words", torch.zeros(len(vocabulary.adverbs), text_width))
        self.register_buffer("action_words", torch.zeros(len(vocabulary.actions), text_width))
        self.project_adverb = Linear(text_width, width)
        self.project_action = Linear(text_width, width)
        self.gate = _Branch(width, regada.gate_layers, regada.text_dropout)
        self.residual = _Branch(width, regada.residual_layers, regada.text_dropout)
        self.mix = nn.Parameter(torch.ones(2))
        self.video_layers = nn.ModuleList(
            nn.Sequential(Linear(width, width), nn.LayerNorm(width), nn.ReLU()) for _ in range(2)
        )

    def compose(self, adverb: Tensor, action: Tensor, dropout: bool = False) -> Tensor:
        """N x E, from N adverbs and N actions."""
        adverbs = self.project_adverb(self.adverb_words)
        actions = self.project_action(self.action_words)
        gate = self.gate(adverbs, actions, adverb, action, dropout)
        residual = self.residual(adverbs, actions, adverb, action, dropout)
        gated = self.mix[0] * gate.sigmoid() * adverbs.index_select(0, adverb)
        return gated + self.mix[1] * residual

    def video(self, batch: Batch, dropout: bool = False) -> Tensor:
        """B x E"""
        first, second = self.video_layers
        hidden = first(self.embed(batch, dropout))
        return second(functional.dropout(hidden, self._video_dropout, dropout))

    def text_for_scoring(self) -> Tensor:
        """A x M x E, of unit length."""
        actions = len(self.action_words)
        adverbs = len(self.adverb_words)
        index = torch.arange(actions * adverbs, device=self.antonym.device)
        compositions = self.compose(index % adverbs, index // adverbs)
        return functional.normalize(compositions).view(actions, adverbs, -1)

    def scores(self, batch: Batch, text: Tensor) -> Tensor:
        video = functional.normalize(self.video(batch))
        return torch.einsum("bme,be->bm", text[batch.action], video)


class ReGaDa(FreshNetworkMethod):
    title = "ReGaDa"
    model_class = ReGaDaModel
    settings_class = ReGaDaSettings
    section = "regada"
    model: ReGaDaModel
    settings: ReGaDaSettings

    @classmethod
    def texts(cls, vocabulary: Vocabulary, labelled: Rows) -> list[str]:
        return [*vocabulary.adverbs, *vocabulary.actions]

    @classmethod
    def build_model(cls, setup: Setup, **options: Any) -> ReGaDaModel:
        actions = setup.words(setup.vocabulary.actions)
        # A subclass may have more settings, which the model does not know.
        values = setup.settings.model_dump(include=set(ReGaDaSettings.model_fields))
        model = super().build_model(setup, text_width=actions.shape[1], own=values, **options)
        model.adverb_words = setup.words(setup.vocabulary.adverbs)
        model.action_words = actions
        return model

    def labelled_loss(self, batch: Batch, text: None) -> Tensor:
        model = self.model
        other_action = draw_other_actions(batch.action, len(model.action_words))
        positive, with_other_action, with_antonym = model.compose(
            torch.cat([batch.adverb, batch.adverb, model.antonym[batch.adverb]]),
            torch.cat([batch.action, other_action, batch.action]),
            dropout=True,
        ).chunk(3)
        video = model.video(batch, dropout=True)
        action_loss = functional.triplet_margin_loss(video, positive, with_other_action, MARGIN)
        adverb_loss = functional.triplet_margin_loss(video, positive, with_antonym, MARGIN)
        regression_loss = functional.mse_loss(video, positive)
        return (
            action_loss
            + self.settings.adverb_weight * adverb_loss
            + self.settings.regression_weight * regression_loss
        )
