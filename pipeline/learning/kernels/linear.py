"""Linear layers whose matrix products are divided among the cores of a CPU.

The plain versions are torch's own `functional.linear` and `nn.Linear`.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.backends.cpu import get_cpu_capability
from torch.nn import functional

from pipeline.compute.tensor_threads import in_parts

# Each part is handed to a thread and repacks the other factor, so small parts cost too much.
MIN_PRODUCTS_PER_PART = 10_000_000
MIN_ROWS_PER_PART = 128
MAX_PARTS = 8
MIN_PRODUCTS_FOR_ONEDNN = 2_000_000  # It takes longer than MKL to start.
_HAS_AVX512 = torch.backends.mkldnn.is_available() and get_cpu_capability() == "AVX512"


def product(left: Tensor, right: Tensor) -> Tensor:
    """Returns `left @ right` on a CPU, with no gradient.

    Torch would call MKL, which does not use AVX-512 on AMD's CPUs and so has half the speed.
    """
    is_large = left.numel() * right.shape[1] >= MIN_PRODUCTS_FOR_ONEDNN
    if not (is_large and left.dtype == torch.float32 and _HAS_AVX512):
        return left @ right
    if not right.T.is_contiguous():
        right = right.contiguous()  # With gaps in it, oneDNN is a hundred times slower.
    return torch.ops.mkldnn._linear_pointwise(left, right.T, None, "none", [], "")


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Returns `inputs @ weight.T + bias`, for inputs of rows x channels."""
    if inputs.is_cpu and _max_parts(len(inputs), weight.shape[1], len(weight)) > 1:
        return _SplitLinear.apply(inputs, weight, bias)
    return functional.linear(inputs, weight, bias)


class Linear(nn.Linear):
    """An `nn.Linear` that uses `linear`. Its weights have the same names."""

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class _SplitLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(inputs, weight)
        return _split_product(inputs, weight.T, bias)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = context.saved_tensors
        (grad_output,) = gradients
        needs_inputs, needs_weight, needs_bias = context.needs_input_grad
        return (
            _split_product(grad_output, weight) if needs_inputs else None,
            _split_product(grad_output.T, inputs) if needs_weight else None,
            grad_output.sum(dim=0) if needs_bias else None,
        )


def _split_product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """Computes `left @ right + bias` in blocks of rows or of columns, so that no sum is split."""
    rows, inner = left.shape
    columns = right.shape[1]
    out = left.new_empty(rows, columns)

    def multiply(part: slice) -> None:
        down, across = (part, slice(None)) if rows >= columns else (slice(None), part)
        out[down, across] = product(left[down], right[:, across])
        if bias is not None:
            out[down, across].add_(bias[across])

    in_parts(multiply, max(rows, columns), _max_parts(rows, inner, columns))
    return out


def _max_parts(rows: int, inner: int, columns: int) -> int:
    products = rows * inner * columns
    return min(
        products // MIN_PRODUCTS_PER_PART, max(rows, columns) // MIN_ROWS_PER_PART, MAX_PARTS
    )
