"""TCL (Singh et al., 2021), as in supplement D: predictions should agree at double speed.

Sizes: N clips or groups, M adverbs.
"""

import torch
from torch import Tensor
from torch.nn import functional

from pipeline.learning.methods.base import ActionOnly, Method
from pipeline.learning.models.embedding import Compositions

INSTANCE_WEIGHT, GROUP_WEIGHT = 9, 1
TEMPERATURE = 0.5
# The instance loss is quadratic, and at 1% labelled a batch has 12,000 action-only clips.
CLIPS_CONTRASTED = 256


def contrastive_losses(normal: Tensor, fast: Tensor, counted: Tensor | None = None) -> Tensor:
    """2N losses from two N x M: each row should pick its other speed from all the counted rows."""
    both = functional.normalize(torch.cat([normal, fast]))
    weights = torch.ones_like(both[:, 0]) if counted is None else counted.float()
    scaled = both / TEMPERATURE
    # Cosines are bounded, so the softmax needs no shift, and a row's own term is just taken away.
    others = (scaled @ both.T).exp_() @ weights - weights * (scaled * both).sum(dim=1).exp()
    return others.clamp(min=1e-6).log() - (scaled * both.roll(len(normal), dims=0)).sum(dim=1)


def instance_loss(normal: Tensor, fast: Tensor) -> Tensor:
    parts = zip(normal.split(CLIPS_CONTRASTED), fast.split(CLIPS_CONTRASTED), strict=True)
    return torch.cat([contrastive_losses(*part) for part in parts]).mean()


def group_loss(normal: Tensor, fast: Tensor) -> Tensor:
    """Contrasts the mean predictions of clips with one pseudo-label, if both speeds have any."""
    adverbs = torch.arange(normal.shape[1], device=normal.device)
    in_normal, in_fast = (adverbs[:, None] == speed.argmax(dim=1) for speed in (normal, fast))
    counted = (in_normal.any(dim=1) & in_fast.any(dim=1)).repeat(2)
    # Sums serve as means, since only directions are compared.
    losses = contrastive_losses(in_normal.float() @ normal, in_fast.float() @ fast, counted)
    return (losses * counted).sum() / counted.sum().clamp(min=1)


class TCL(Method):
    title = "TCL"
    uses_action_only = True
    views = ("fast",)
    reads = ("delay_epochs",)

    def action_only_loss(self, rows: ActionOnly, text: Compositions) -> Tensor:
        normal, fast = (
            (-text.distance_to_all(self.model.embed(batch, dropout=True), batch.action)).softmax(1)
            for batch in (rows(None), rows("fast"))
        )
        return INSTANCE_WEIGHT * instance_loss(normal, fast) + GROUP_WEIGHT * group_loss(
            normal, fast
        )
