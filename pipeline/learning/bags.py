"""Sums and products over chosen rows of a table, which never copy those rows."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class Bags:
    """N entries, each a row of a table, in bags of any size."""

    entries: Tensor  # Bag after bag,
    bag: Tensor  # and the bag of each.
    starts: Tensor  # Of each bag, in `entries`.

    @classmethod
    def of_equal_size(cls, entries: Tensor) -> Self:
        """From bags x size."""
        place = torch.arange(entries.numel(), device=entries.device)
        return cls(entries.flatten(), place // entries.shape[1], place[:: entries.shape[1]].clone())

    def sums(self, table: Tensor, weights: Tensor) -> Tensor:
        """Bags x width, from N weights."""
        return functional.embedding_bag(
            self.entries, table, self.starts, mode="sum", per_sample_weights=weights
        )

    def products(self, table: Tensor, vectors: Tensor) -> Tensor:
        """N dot products, of each entry with its bag's vector."""
        return _Products.apply(self, table.contiguous(), vectors.contiguous())


class _Products(torch.autograd.Function):
    """The transpose of `sums`, so each is the other's gradient, and torch has the kernels."""

    @staticmethod
    def forward(context: Any, bags: Bags, table: Tensor, vectors: Tensor) -> Tensor:
        context.bags = bags
        context.save_for_backward(table, vectors)
        return torch.ops.aten._embedding_bag_per_sample_weights_backward(
            vectors, table, bags.entries, bags.starts, bags.bag, mode=0
        )

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor | None, Tensor]:
        table, vectors = context.saved_tensors
        table = table.detach().requires_grad_(context.needs_input_grad[1])
        with torch.enable_grad():
            sums = context.bags.sums(table, gradients[0].contiguous())
        of_table = torch.autograd.grad(sums, table, vectors)[0] if table.requires_grad else None
        return None, of_table, sums.detach()
