"""Fits any streams and any text encoder to the model."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

# Confidence is a sigmoid of distances, so it depends on the scale of the space. The paper's tau
# suits GloVe, whose vectors are about this long; at length 1, no pseudo-label would pass it.
GLOVE_LENGTH = 6.0


def fit_action_vectors(vectors: Tensor, width: int, standardise: bool) -> Tensor:
    """Actions x width. Each vector depends on its own input alone."""
    if (native := vectors.shape[1]) != width:
        side = max(native, width)
        noise = torch.randn(side, side, generator=torch.Generator().manual_seed(0))
        vectors = vectors @ torch.linalg.qr(noise).Q[:native, :width] * math.sqrt(side / width)
    return GLOVE_LENGTH * functional.normalize(vectors) if standardise else vectors


class StreamLayout(nn.Module):
    """Cuts seconds x channels, the streams side by side, into seconds x heads x channels."""

    mean: Tensor
    scale: Tensor

    def __init__(self, widths: list[int], heads: int, standardise: bool) -> None:
        super().__init__()
        self.widths, self.heads, self.standardise = widths, heads, standardise
        # Raw streams are cut as one, as by the authors. Otherwise each head gets a slice of every
        # stream, so that the projections, which heads share, never confuse two streams.
        self._parts = widths if standardise else [sum(widths)]
        self.head_channels = sum(math.ceil(width / heads) for width in self._parts)
        self.register_buffer("mean", torch.zeros(sum(widths)))
        self.register_buffer("scale", torch.ones(sum(widths)))

    def measure(self, seconds: Tensor) -> None:
        """Standardises by this training data. Every stream gets the same total variance."""
        deviation, self.mean = torch.std_mean(seconds, dim=0, correction=0)
        scales = []
        for spread in deviation.split(self.widths):
            weight = math.sqrt(min(self.widths) / len(spread))
            # A channel that barely varies in a few clips may vary much more in others.
            scales.append(weight / spread.clamp(min=0.1 * float(spread.mean()) + 1e-6))
        self.scale = torch.cat(scales)

    def forward(self, seconds: Tensor) -> Tensor:
        if self.standardise:
            seconds = (seconds - self.mean) * self.scale
        slices = []
        for part in seconds.split(self._parts, dim=-1):
            if padding := -part.shape[-1] % self.heads:  # Even no padding would copy gigabytes.
                part = functional.pad(part, (0, padding))
            slices.append(part.unflatten(-1, (self.heads, -1)))
        return torch.cat(slices, dim=-1) if len(slices) > 1 else slices[0]
