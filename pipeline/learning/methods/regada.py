"""ReGaDa (Hummel et al., 2023): a gated composition of adverb and action, and a regression to it.

Sizes: B clips, N compositions, A actions, M adverbs, E embedding width.
"""

from typing import Any, Self, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.config.params import Model, ReGaDaSettings
from pipeline.learning.data.vocabulary import Vocabulary
from pipeline.learning.losses import draw_other_actions
from pipeline.learning.methods.base import MethodSettings, Objective, Start
from pipeline.learning.models.attention import Batch, VideoModel
from pipeline.learning.models.linear import Linear

MARGIN, LEAK = 1.0, 0.2


def _normalised(words: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """Each word is in as many pairs as any other, so the words' statistics are the pairs'."""
    if len(words) == 1:  # A study of one action, which equals its own mean.
        return shift[None]
    return functional.batch_norm(words, None, None, scale, shift, True)


class _Branch(nn.Module):
    """The gate or the residual: batch norm's scale and shift, then layers."""

    def __init__(self, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.scale, self.shift = (nn.Parameter(torch.full([2 * width], n)) for n in (1.0, 0.0))
        self.hidden = nn.ModuleList(Linear(2 * width, 2 * width) for _ in range(layers - 1))
        self.last, self._dropout = Linear(2 * width, width), dropout

    def forward(
        self, adverbs: Tensor, actions: Tensor, pairs: tuple[Tensor, Tensor], dropout: bool
    ) -> Tensor:
        """The first layer is linear in each word, so it meets each word once and not each pair."""
        first, *later = cast(list[Linear], [*self.hidden, self.last])
        halves = zip(
            (adverbs, actions),
            *(p.chunk(2, -1) for p in (self.scale, self.shift, first.weight)),
            strict=True,
        )
        by_adverb, by_action = (
            functional.linear(_normalised(words, scale, shift), weight)
            for words, scale, shift, weight in halves
        )
        hidden = (
            by_adverb.index_select(0, pairs[0]) + by_action.index_select(0, pairs[1]) + first.bias
        )
        for layer in later:
            hidden = layer(
                functional.leaky_relu(functional.dropout(hidden, self._dropout, dropout), LEAK)
            )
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
        super().__init__(vocabulary, streams, settings)
        self.options, self.own = {"text_width": text_width, "own": own}, ReGaDaSettings(**own)
        width = settings.width
        self.register_buffer("adverb_words", torch.zeros(len(vocabulary.adverbs), text_width))
        self.register_buffer("action_words", torch.zeros(len(vocabulary.actions), text_width))
        self.project_adverb, self.project_action = (Linear(text_width, width) for _ in range(2))
        self.gate = _Branch(width, self.own.gate_layers, self.own.text_dropout)
        self.residual = _Branch(width, self.own.residual_layers, self.own.text_dropout)
        self.mix = nn.Parameter(torch.ones(2))
        self.video_layers = nn.ModuleList(
            nn.Sequential(Linear(width, width), nn.LayerNorm(width), nn.ReLU()) for _ in range(2)
        )

    def compose(self, adverb: Tensor, action: Tensor, dropout: bool = False) -> Tensor:
        """N x E, from N adverbs and N actions."""
        adverbs, actions = (
            self.project_adverb(self.adverb_words),
            self.project_action(self.action_words),
        )
        gate, residual = (
            branch(adverbs, actions, (adverb, action), dropout)
            for branch in (self.gate, self.residual)
        )
        return (
            self.mix[0] * gate.sigmoid() * adverbs.index_select(0, adverb) + self.mix[1] * residual
        )

    def video(self, batch: Batch, dropout: bool = False) -> Tensor:
        first, second = self.video_layers
        hidden = first(self.embed(batch, dropout))
        return second(functional.dropout(hidden, self.own.video_dropout, dropout))

    def text_for_scoring(self) -> Tensor:
        """A x M x E, of unit length."""
        actions, adverbs = len(self.action_words), len(self.adverb_words)
        pair = torch.arange(actions * adverbs, device=self.antonym.device)
        return functional.normalize(self.compose(pair % adverbs, pair // adverbs)).view(
            actions, adverbs, -1
        )

    def scores(self, batch: Batch, text: Tensor) -> Tensor:
        return torch.einsum(
            "bme,be->bm", text[batch.action], functional.normalize(self.video(batch))
        )


class ReGaDa(Objective):
    title = "ReGaDa"
    section = "regada"
    model: ReGaDaModel

    @classmethod
    def starting(cls, start: Start, settings: MethodSettings) -> Self:
        vocabulary = start.warm.vocabulary
        adverbs, actions = start.words(vocabulary.adverbs), start.words(vocabulary.actions)
        model = start.fresh(ReGaDaModel, text_width=actions.shape[1], own=start.own.model_dump())
        model.adverb_words, model.action_words = adverbs, actions
        return cls(model, settings)

    def labelled_loss(self, batch: Batch, text: None) -> Tensor:
        model, action, adverb = self.model, batch.action, batch.adverb
        other_action = draw_other_actions(action, len(model.action_words))
        own, *negatives = model.compose(
            torch.cat([adverb, adverb, model.antonym[adverb]]),
            torch.cat([action, other_action, action]),
            dropout=True,
        ).chunk(3)
        video = model.video(batch, dropout=True)
        of_action, of_adverb = (
            functional.triplet_margin_loss(video, own, other, MARGIN) for other in negatives
        )
        regression = functional.mse_loss(video, own)
        return (
            of_action
            + model.own.adverb_weight * of_adverb
            + model.own.regression_weight * regression
        )
