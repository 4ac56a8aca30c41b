"""Adapts any streams and any text encoder to the sizes of the model."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.errors import UserError

# Confidence is a sigmoid of distances, so it depends on the scale of the space. The paper's tau
# suits GloVe, whose vectors are about this long; at length 1, no pseudo-label would pass it.
GLOVE_LENGTH = 6.0
LARGEST_FEATURE = torch.finfo(torch.float16).max


def fit_action_vectors(vectors: Tensor, width: int, standardise: bool) -> Tensor:
    """Actions x width. Vectors of another width go through a fixed random projection."""
    text_width = vectors.shape[1]
    if text_width != width:
        side = max(text_width, width)
        noise = torch.randn(side, side, generator=torch.Generator().manual_seed(0))
        vectors = vectors @ torch.linalg.qr(noise).Q[:text_width, :width] * math.sqrt(side / width)
    return GLOVE_LENGTH * functional.normalize(vectors) if standardise else vectors


def floored(deviation: Tensor, widths: list[int]) -> Tensor:
    """Raises each channel's deviation to at least a tenth of its stream's mean deviation.

    A channel that barely varies in a few training clips may vary much more in other clips.
    """
    parts = deviation.split(widths)
    return torch.cat([part.clamp(min=0.1 * float(part.mean()) + 1e-6) for part in parts])


class StreamLayout(nn.Module):
    """Turns seconds x channels, with the streams side by side, into seconds x heads x channels.

    Values are rounded to float16, which halves what a step has to read. All arithmetic is float32.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, widths: list[int], heads: int, standardise: bool) -> None:
        super().__init__()
        self.widths = widths
        self.heads = heads
        self.standardise = standardise
        # Raw streams are joined and then cut, as in the authors' code. Otherwise each head gets a
        # slice of every stream, so that the layers that heads share never mix up two streams.
        self._parts = widths if standardise else [sum(widths)]
        self.head_channels = sum(math.ceil(width / heads) for width in self._parts)
        self.register_buffer("mean", torch.zeros(sum(widths)))
        self.register_buffer("scale", torch.ones(sum(widths)))

    def measure(self, blocks: Iterable[Tensor]) -> None:
        """Sets the mean and scale from these seconds. Every stream gets the same total variance."""
        moments = torch.zeros(3, len(self.mean), dtype=torch.float64)
        for block in blocks:
            variance, mean = torch.var_mean(block.double(), dim=0, correction=0)
            moments += len(block) * torch.stack([torch.ones_like(mean), mean, variance + mean**2])
        mean, square = moments[1:] / moments[0]
        deviation = floored((square - mean**2).relu().sqrt().float(), self.widths)
        weights = [
            torch.full([width], math.sqrt(min(self.widths) / width)) for width in self.widths
        ]
        self.mean = mean.float()
        self.scale = torch.cat(weights) / deviation

    def forward(self, seconds: Tensor) -> Tensor:
        if self.standardise:
            seconds = ((seconds - self.mean) * self.scale).clamp(-LARGEST_FEATURE, LARGEST_FEATURE)
        elif max(map(abs, seconds.aminmax())) > LARGEST_FEATURE:
            raise UserError(
                f"A feature is beyond ±{LARGEST_FEATURE:,.0f}. Set model.inputs to standardised."
            )
        seconds = seconds.half()
        slices = []
        for part in seconds.split(self._parts, dim=-1):
            if padding := -part.shape[-1] % self.heads:
                part = functional.pad(part, (0, padding))
            slices.append(part.unflatten(-1, (self.heads, -1)))
        return torch.cat(slices, dim=-1) if len(slices) > 1 else slices[0]
