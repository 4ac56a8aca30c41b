"""Linear layers whose products are shared among a run's cores."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.compute.tensor_threads import in_parts

# Below either, handing a part to a thread or packing its other factor costs more than it gains.
LEAST_PRODUCTS_PER_PART, LEAST_ROWS_PER_PART = 10_000_000, 128
MOST_PARTS = 8


def _most_parts(rows: int, inner: int, columns: int) -> int:
    by_work = rows * inner * columns // LEAST_PRODUCTS_PER_PART
    return min(by_work, max(rows, columns) // LEAST_ROWS_PER_PART, MOST_PARTS)


def _product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """Cut along its longer side, so that no sum is split."""
    (rows, inner), columns = left.shape, right.shape[1]
    out = left.new_empty(rows, columns)

    def multiply(part: slice) -> None:
        down, across = (part, slice(None)) if rows >= columns else (slice(None), part)
        torch.mm(left[down], right[:, across], out=out[down, across])
        if bias is not None:
            out[down, across].add_(bias[across])

    in_parts(multiply, max(rows, columns), _most_parts(rows, inner, columns))
    return out


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(inputs, weight)
        return _product(inputs, weight.T, bias)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, weight), (gradient,) = context.saved_tensors, gradients
        of_inputs, of_weight, of_bias = context.needs_input_grad
        return (
            _product(gradient, weight) if of_inputs else None,
            _product(gradient.T, inputs) if of_weight else None,
            gradient.sum(dim=0) if of_bias else None,
        )


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As torch's, for rows x channels."""
    if inputs.is_cpu and _most_parts(len(inputs), weight.shape[1], len(weight)) > 1:
        return _Linear.apply(inputs, weight, bias)
    return functional.linear(inputs, weight, bias)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)
