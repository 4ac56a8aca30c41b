"""A batch's seconds end to end, so that padding costs nothing.

Sizes: S stored seconds, B clips with N seconds in all, H heads, C channels of a head.
"""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from pipeline.compute.device import send


@dataclass(frozen=True)
class Seconds:
    table: Tensor  # S x H x C, on the CPU unless the device has room for it.
    first: Tensor  # B, on the CPU: where each clip starts in the table,
    length: Tensor  # and its seconds.
    device: torch.device

    def __len__(self) -> int:
        return int(self.length.sum())

    @cached_property
    def spans(self) -> Tensor:
        """B x 3: `first`, then the start and end of each clip among the N."""
        ends = self.length.cumsum(0)
        return torch.stack([self.first, ends - self.length, ends], dim=1)

    @cached_property
    def _on_device(self) -> tuple[Tensor, Tensor]:
        clip = torch.repeat_interleave(self.length)
        return send(clip, self.device), send(self.length, self.device)

    def gathered(self) -> Tensor:
        """N x H x C, on the device."""
        shifts = (self.first - self.spans[:, 1]).repeat_interleave(self.length)
        rows = send(shifts + torch.arange(len(shifts)), self.table.device)
        return send(self.table.index_select(0, rows), self.device).float()

    def for_each_second(self, of_clips: Tensor) -> Tensor:
        return of_clips.index_select(0, self._on_device[0])

    def reduce(self, of_seconds: Tensor, how: str) -> Tensor:
        # Checking the lengths would wait for the device.
        return torch.segment_reduce(of_seconds, how, lengths=self._on_device[1], unsafe=True)

    def softmax(self, scores: Tensor) -> Tensor:
        """N x H, over each clip's seconds."""
        odds = (scores - self.for_each_second(self.reduce(scores.detach(), "max"))).exp()
        return odds / self.for_each_second(self.reduce(odds, "sum"))
