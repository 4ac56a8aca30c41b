"""A batch of clips of different lengths. Their seconds lie end to end, so there is no padding.

Dimensions: S seconds in the table of all clips, B clips in the batch, N seconds in the batch,
H attention heads, C feature channels of one head.
"""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from pipeline.compute.device import send


@dataclass(frozen=True)
class RaggedSeconds:
    """The seconds of a batch, as ranges of a table. Only `gathered` copies them."""

    table: Tensor  # S x H x C. It is on the CPU unless the device has room for it.
    first: Tensor  # B, on the CPU: the row of the table where each clip starts.
    length: Tensor  # B, on the CPU: the number of seconds in each clip.
    device: torch.device

    def __len__(self) -> int:
        return int(self.length.sum())

    @cached_property
    def spans(self) -> Tensor:
        """B x 3: each clip's first row in the table, then its start and end among the N seconds."""
        ends = self.length.cumsum(0)
        return torch.stack([self.first, ends - self.length, ends], dim=1)

    @cached_property
    def _clip_of_second(self) -> Tensor:
        return send(torch.repeat_interleave(self.length), self.device)

    @cached_property
    def _length_on_device(self) -> Tensor:
        return send(self.length, self.device)

    def gathered(self) -> Tensor:
        """Copies the features to the device, as N x H x C in float32."""
        offsets = (self.first - self.spans[:, 1]).repeat_interleave(self.length)
        rows = send(offsets + torch.arange(len(offsets)), self.table.device)
        return send(self.table.index_select(0, rows), self.device).float()

    def for_each_second(self, per_clip: Tensor) -> Tensor:
        """Turns B rows into N, by repeating each clip's row for each of its seconds."""
        return per_clip.index_select(0, self._clip_of_second)

    def reduce(self, per_second: Tensor, reduction: str) -> Tensor:
        """Turns N rows into B, by taking the "sum" or the "max" over each clip's seconds."""
        # `unsafe` skips a check of the lengths, which would make the CPU wait for the GPU.
        lengths = self._length_on_device
        return torch.segment_reduce(per_second, reduction, lengths=lengths, unsafe=True)

    def softmax(self, scores: Tensor) -> Tensor:
        """Returns the softmax of N x H scores over each clip's seconds."""
        highest = self.for_each_second(self.reduce(scores.detach(), "max"))
        exponentials = (scores - highest).exp()
        return exponentials / self.for_each_second(self.reduce(exponentials, "sum"))


@dataclass(frozen=True)
class Batch:
    seconds: RaggedSeconds
    action: Tensor  # B
    adverb: Tensor  # B. It is -1 in action-only rows.
