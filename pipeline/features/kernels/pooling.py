"""Max-pooling with TensorFlow's SAME padding. The input must not be negative, as after a ReLU.

Tensors are batch x frames x height x width x channels.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from pipeline.compute.compiled import compiled

Triple = tuple[int, int, int]


def same_padding(size: int, kernel: int, stride: int) -> tuple[int, int]:
    """The padding before and after one axis. If the total is odd, more goes after."""
    total = max(kernel - (size % stride or stride), 0)
    return total // 2, total - total // 2


def padded(video: Tensor, kernel: Triple, stride: Triple) -> Tensor:
    sides = [same_padding(*axis) for axis in zip(video.shape[1:4], kernel, stride, strict=True)]
    return functional.pad(video, [0, 0, *(side for pair in reversed(sides) for side in pair)])


def plain_max_pool(video: Tensor, kernel: Triple, stride: Triple) -> Tensor:
    channels_first = padded(video, kernel, stride).movedim(-1, 1)
    return functional.max_pool3d(channels_first, kernel, stride).movedim(1, -1)


@compiled
def _pool_middle_axis(source: Any, extent: int, step: int, before: int, target: Any) -> None:
    """Pools windows of two or three rows. A window that crosses the edge takes the edge twice."""
    last = source.shape[1] - 1
    for outer in range(len(source)):
        rows = source[outer]
        for window in range(target.shape[1]):
            first = window * step - before
            pooled = target[outer, window]
            a = rows[max(first, 0)]
            b = rows[min(first + 1, last)]
            c = rows[min(first + extent - 1, last)]
            for x in range(len(pooled)):
                pooled[x] = max(a[x], b[x], c[x])


def max_pool(video: Tensor, kernel: Triple, stride: Triple) -> Tensor:
    """On a CPU it pools one axis at a time, which is many times faster than torch."""
    if not video.is_cpu:
        return plain_max_pool(video, kernel, stride)
    # NumPy has no bfloat16, but non-negative floats have the same order as their bits.
    bits = video.view(torch.int16 if video.itemsize == 2 else torch.int32)
    for axis, extent, step in zip((1, 2, 3), kernel, stride, strict=True):
        if extent > 1:
            outer, size, inner = bits.shape[:axis], bits.shape[axis], bits.shape[axis + 1 :]
            source = bits.reshape(math.prod(outer), size, -1).contiguous()
            target = bits.new_empty(len(source), math.ceil(size / step), source.shape[2])
            before, _ = same_padding(size, extent, step)
            _pool_middle_axis(source.numpy(), extent, step, before, target.numpy())
            bits = target.view(*outer, -1, *inner)
    return bits.view(video.dtype)
