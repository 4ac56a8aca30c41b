"""The baseline: Pseudo-Adverbs in the fastest plain float32 PyTorch that we could write.

It uses torch's own operations, autograd and threads. Like the library, it computes one table of
compositions for each step, multiplies the queries by the key's weights, and projects only the
pooled vector. tests/learning/test_plain_training.py checks that both give the same losses.

Dimensions: B clips, T seconds of the longest clip, H heads, C feature channels of one head,
A actions, M adverbs, K adverbs for each clip, E embedding width.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from pipeline.learning.data.clips import Clips, Rows
from pipeline.learning.losses import draw_other_actions
from pipeline.learning.methods.base import SharedSettings
from pipeline.learning.models.embedding import ActionModifiers

# A copy of the whole batch would not stay in the CPU's cache between the products that read it.
CLIPS_PER_CHUNK = 128


class PlainTraining:
    def __init__(self, model: ActionModifiers, clips: Clips, settings: SharedSettings) -> None:
        """`model` only holds the weights."""
        self.model = model
        self.settings = settings
        self.thresholds = torch.full(model.antonym.shape, settings.tau)
        self.confidence = torch.zeros_like(self.thresholds)  # Each adverb's sum in this epoch.

        padded = pad_sequence(list(clips.seconds.split(clips.length.tolist())), batch_first=True)
        self.features = padded.transpose(1, 2).contiguous().float()  # Clips x H x T x C
        is_padding = torch.arange(padded.shape[1]) >= clips.length[:, None, None, None]
        self.padding = torch.where(is_padding, -math.inf, 0.0)  # Clips x 1 x 1 x T

    def _text(self) -> Tensor:
        """Returns the A x M x E compositions."""
        modifiers = self.model.modifiers
        modified = functional.linear(self.model.action_vectors, modifiers.flatten(0, 1))
        return modified.relu_().unflatten(1, (len(modifiers), -1))

    def _queries(self) -> Tensor:
        """Returns A x H x 1 x C. The softmax would cancel the key's bias, so it is left out."""
        model = self.model
        queries = model.query(model.action_vectors.unflatten(1, (model.settings.heads, -1)))
        return ((queries / math.sqrt(queries.shape[2])) @ model.key.weight).unsqueeze(2)

    def _embed(self, rows: Rows, queries: Tensor, dropouts: list[bool]) -> list[Tensor]:
        """Returns B x E for each item of `dropouts`. Only those with dropout have a gradient."""
        model = self.model
        chunks: dict[bool, list[Tensor]] = {dropout: [] for dropout in dropouts}
        for start in range(0, len(rows), CLIPS_PER_CHUNK):
            chunk = rows[start : start + CLIPS_PER_CHUNK]
            features = self.features.index_select(0, chunk.clip)
            scores = queries.index_select(0, chunk.action) @ features.mT
            attention = (scores + self.padding[chunk.clip]).softmax(dim=3)
            for dropout in dropouts:
                with torch.set_grad_enabled(dropout):
                    weights = functional.dropout(attention, model.settings.dropout, dropout)
                    pooled = (weights @ features).flatten(0, 2)
                    values = (model.value.weight @ pooled.T).T  # The faster order, with MKL.
                    bias = weights.sum(dim=3) * model.value.bias
                    chunks[dropout].append(values.view_as(bias) + bias)
        return [model.output(torch.cat(chunks[dropout]).mT.flatten(1)) for dropout in dropouts]

    @staticmethod
    def _distances(video: Tensor, text: Tensor, action: Tensor) -> Tensor:
        """Returns B x M. One matrix product for each action avoids copying B x M x E values."""
        order = action.argsort()
        sizes = action.bincount(minlength=len(text)).tolist()
        groups = zip(video.index_select(0, order).split(sizes), text.unbind(), strict=True)
        products = torch.cat([videos @ table.T for videos, table in groups if len(videos)])
        squares = video.norm(dim=1, keepdim=True).square() + text.norm(dim=2).square()[action]
        return (squares - 2 * products[order.argsort()]).clamp(min=1e-12).sqrt()

    def _triplets(
        self, video: Tensor, text: Tensor, action: Tensor, adverb: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Returns the action losses and the adverb losses, both B x K."""
        actions = torch.cat([action, draw_other_actions(action, len(text))])
        to_action, to_other = self._distances(video.repeat(2, 1), text, actions).chunk(2)
        positive = to_action.gather(1, adverb) + self.settings.margin
        return (
            (positive - to_other.gather(1, adverb)).relu(),
            (positive - to_action.gather(1, self.model.antonym[adverb])).relu(),
        )

    def losses(self, labelled: Rows, action_only: Rows) -> tuple[Tensor, Tensor]:
        """Returns one step's loss on the labelled rows, and its loss on the action-only rows."""
        text = self._text()
        queries = self._queries()
        (video,) = self._embed(labelled, queries, dropouts=[True])
        action_loss, adverb_loss = self._triplets(
            video, text, labelled.action, labelled.adverb[:, None]
        )
        labelled_loss = action_loss.mean() + adverb_loss.mean()

        clean, video = self._embed(action_only, queries, dropouts=[False, True])
        with torch.no_grad():
            distances = self._distances(clean, text, action_only.action)
            margin, adverb = (distances[:, self.model.antonym] - distances).topk(self.settings.k)
            confidence = margin.sigmoid()
            accepted = confidence > self.thresholds[adverb]
            self.confidence.index_add_(0, adverb.flatten(), confidence.flatten())
        action_loss, adverb_loss = self._triplets(video, text, action_only.action, adverb)
        by_rank = (adverb_loss * accepted).sum(dim=0) / accepted.sum(dim=0).clamp(min=1)
        return labelled_loss, action_loss.mean() + by_rank.mean()

    def epoch(self, rows: dict[str, Rows], batch_size: int, adam: torch.optim.Optimizer) -> None:
        labelled, action_only = rows["labelled"], rows["action_only"]
        proposed = 0
        for part in torch.randperm(len(labelled)).split(batch_size):
            size = round(len(part) * len(action_only) / len(labelled))
            drawn = torch.randint(len(action_only), [size])
            adam.zero_grad()
            torch.add(*self.losses(labelled[part], action_only[drawn])).backward()
            adam.step()
            proposed += size * self.settings.k
        shares = self.confidence * len(self.confidence) / proposed
        self.thresholds = shares**self.settings.smoothing * self.settings.tau
        self.confidence.zero_()

    @torch.no_grad()
    def scores(self, rows: Rows) -> Tensor:
        (video,) = self._embed(rows, self._queries(), dropouts=[False])
        return -self._distances(video, self._text(), rows.action)
