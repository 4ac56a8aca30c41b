"""The baseline: a step of Pseudo-Adverbs as plain, vectorised float32 PyTorch.

It has none of the authors' waste: one table of compositions serves a step, and each action-only
clip is projected once. tests/learning/test_fused.py holds its losses and gradients to ours.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from pipeline.learning.data.clips import Rows
from pipeline.learning.losses import draw_other_actions
from pipeline.learning.methods.base import MethodSettings
from pipeline.learning.models.embedding import ActionModifiers


class PlainTraining:
    def __init__(
        self, model: ActionModifiers, padded: Tensor, length: Tensor, settings: MethodSettings
    ) -> None:
        """`model` only holds the weights. `padded` is clips x seconds x channels."""
        self.model, self.padded, self.length, self.settings = model, padded, length, settings
        self.thresholds = torch.full(model.antonym.shape, settings.tau)
        self.confidence = torch.zeros_like(self.thresholds)

    def _attention(self, rows: Rows) -> tuple[Tensor, Tensor]:
        model, heads = self.model, self.model.settings.heads
        features = self.padded[rows.clip].unflatten(2, (heads, -1))
        queries = model.query(model.action_vectors[rows.action].unflatten(1, (heads, -1)))
        scores = torch.einsum("bhv,bthv->bht", queries, model.key(features))
        padding = torch.arange(features.shape[1]) >= self.length[rows.clip, None, None]
        scores = scores.masked_fill(padding, -math.inf) / math.sqrt(queries.shape[2])
        return scores.softmax(dim=2), model.value(features)

    def _embed(self, weights: Tensor, values: Tensor, dropout: bool) -> Tensor:
        weights = functional.dropout(weights, self.model.settings.dropout, dropout)
        return self.model.output(torch.einsum("bht,bthv->bvh", weights, values).flatten(1))

    def _triplets(
        self, video: Tensor, text: Tensor, action: Tensor, adverb: Tensor
    ) -> list[Tensor]:
        other = draw_other_actions(action, len(text))
        pairs = (action, adverb), (other, adverb), (action, self.model.antonym[adverb])
        own, *others = ((video[:, None] - text[a[:, None], m]).norm(dim=2) for a, m in pairs)
        return [(own - distance + self.settings.margin).relu() for distance in others]

    def _text(self) -> Tensor:
        return torch.einsum("mij,aj->ami", self.model.modifiers, self.model.action_vectors).relu()

    def loss(self, labelled: Rows, action_only: Rows) -> Tensor:
        text, video = self._text(), self._embed(*self._attention(labelled), dropout=True)
        of_action, of_adverb = self._triplets(
            video, text, labelled.action, labelled.adverb[:, None]
        )
        loss = of_action.mean() + of_adverb.mean()

        weights, values = self._attention(action_only)
        with torch.no_grad():
            judged = self._embed(weights, values, dropout=False)
            distances = (judged[:, None] - text[action_only.action]).norm(dim=2)
            lead, adverb = (distances[:, self.model.antonym] - distances).topk(self.settings.k)
            accepted = lead.sigmoid() > self.thresholds[adverb]
            self.confidence.index_add_(0, adverb.flatten(), lead.sigmoid().flatten())
        video = self._embed(weights, values, dropout=True)
        of_action, of_adverb = self._triplets(video, text, action_only.action, adverb)
        by_rank = (of_adverb * accepted).sum(dim=0) / accepted.sum(dim=0).clamp(min=1)
        return loss + of_action.mean() + by_rank.mean()

    def epoch(self, rows: dict[str, Rows], batch_size: int, adam: torch.optim.Optimizer) -> None:
        labelled, action_only, proposed = rows["labelled"], rows["action_only"], 0
        for part in torch.randperm(len(labelled)).split(batch_size):
            drawn = round(len(part) * len(action_only) / len(labelled))
            adam.zero_grad()
            self.loss(
                labelled[part], action_only[torch.randint(len(action_only), [drawn])]
            ).backward()
            adam.step()
            proposed += drawn * self.settings.k
        shares = self.confidence * len(self.confidence) / proposed
        self.thresholds = shares**self.settings.smoothing * self.settings.tau
        self.confidence.zero_()

    @torch.no_grad()
    def scores(self, rows: Rows, batch_size: int) -> Tensor:
        text, scores = self._text(), []
        for part in torch.arange(len(rows)).split(batch_size):
            video = self._embed(*self._attention(rows[part]), dropout=False)
            scores.append(-(video[:, None] - text[rows.action[part]]).norm(dim=2))
        return torch.cat(scores)
