"""TCL (Singh et al., 2021), as in supplement D: predictions should agree at double speed.

Sizes: N clips or groups, M adverbs.
"""

import torch
from torch import Tensor
from torch.nn import functional

from pipeline.learning.data.batch import Batch
from pipeline.learning.methods.base import ActionOnly
from pipeline.learning.methods.supervised import Supervised
from pipeline.learning.models.embedding import Compositions

INSTANCE_WEIGHT = 9
GROUP_WEIGHT = 1
TEMPERATURE = 0.5
# The instance loss compares every two clips, and a batch can have 12,000 of them (at 1% labelled).
CLIPS_CONTRASTED = 256


def contrastive_losses(normal: Tensor, fast: Tensor, counted: Tensor | None = None) -> Tensor:
    """2N losses, from N x M predictions at each speed.

    Among all the counted rows, each row should be most similar to itself at the other speed.
    """
    both = functional.normalize(torch.cat([normal, fast]))
    weights = torch.ones_like(both[:, 0]) if counted is None else counted.float()
    scaled = both / TEMPERATURE
    # Cosines are bounded, so the softmax needs no shift, and a row's own term can be subtracted.
    others = (scaled @ both.T).exp_() @ weights - weights * (scaled * both).sum(dim=1).exp()
    return others.clamp(min=1e-6).log() - (scaled * both.roll(len(normal), dims=0)).sum(dim=1)


def instance_loss(normal: Tensor, fast: Tensor) -> Tensor:
    parts = zip(normal.split(CLIPS_CONTRASTED), fast.split(CLIPS_CONTRASTED), strict=True)
    return torch.cat([contrastive_losses(*part) for part in parts]).mean()


def group_loss(normal: Tensor, fast: Tensor) -> Tensor:
    """Contrasts the mean predictions for each pseudo-label that occurs at both speeds."""
    adverbs = torch.arange(normal.shape[1], device=normal.device)
    in_normal = adverbs[:, None] == normal.argmax(dim=1)
    in_fast = adverbs[:, None] == fast.argmax(dim=1)
    counted = (in_normal.any(dim=1) & in_fast.any(dim=1)).repeat(2)
    # Only directions are compared, so sums work as well as means.
    losses = contrastive_losses(in_normal.float() @ normal, in_fast.float() @ fast, counted)
    return (losses * counted).sum() / counted.sum().clamp(min=1)


class TCL(Supervised):
    title = "TCL"
    needs_action_only = True
    views = ("fast",)
    reads = ("delay_epochs",)

    def _predictions(self, batch: Batch, text: Compositions) -> Tensor:
        distances = text.distance_to_all(self.model.embed(batch, dropout=True), batch.action)
        return (-distances).softmax(dim=1)

    def action_only_loss(self, batch_in: ActionOnly, text: Compositions) -> Tensor:
        batches = [batch_in(None), batch_in("fast")]
        normal, fast = (self._predictions(batch, text) for batch in batches)
        instance = instance_loss(normal, fast)
        return INSTANCE_WEIGHT * instance + GROUP_WEIGHT * group_loss(normal, fast)
