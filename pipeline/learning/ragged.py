"""Attention's two products, read straight from the table of all seconds.

No features are copied into a batch, and padding costs none. Sizes: B clips, H heads, T seconds of
the longest, C channels of a head, and N real entries out of B x H x T.
"""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from pipeline.learning.bags import Bags


@dataclass(frozen=True)
class Seconds:
    """Where a batch's seconds are. A bag is one head's slices of one clip."""

    table: Tensor  # (all seconds x H) x C
    bags: Bags
    slots: Tensor  # The place of each of their N entries in a flat B x H x T.
    shape: torch.Size  # B x H x T

    @classmethod
    def of(cls, seconds: Tensor, first: Tensor, length: Tensor) -> Self:
        """From all seconds x H x C, and each clip's range of them. The ranges are on the CPU."""
        heads, time = seconds.shape[1], torch.arange(int(length.max()))
        rows = (first[:, None, None] + time) * heads + torch.arange(heads)[:, None]
        slots = (time < length[:, None, None]).expand_as(rows).flatten().nonzero()[:, 0]
        sizes = length.repeat_interleave(heads)
        entries, bag, slots, starts = (
            index.to(seconds.device, non_blocking=True)
            for index in (rows.take(slots), slots // len(time), slots, sizes.cumsum(0) - sizes)
        )
        return cls(seconds.flatten(0, 1), Bags(entries, bag, starts), slots, rows.shape)

    def scores(self, queries: Tensor) -> Tensor:
        """Each second's product with its B x H x C query, as B x H x T. Padding is -infinity."""
        products = self.bags.products(self.table, queries.flatten(0, 1))
        padded = products.new_full([self.shape.numel()], -math.inf)
        return padded.index_copy(0, self.slots, products).view(self.shape)

    def weighted_sums(self, weights: Tensor) -> Tensor:
        """B x H x C, from B x H x T weights."""
        sums = self.bags.sums(self.table, weights.flatten().index_select(0, self.slots))
        return sums.unflatten(0, self.shape[:2])
