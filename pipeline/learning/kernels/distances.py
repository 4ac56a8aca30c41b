"""Distances from videos to chosen rows of a table. The package's docstring names the dimensions.

The plain version first copies the chosen rows into a B x K x E tensor. The fused one does not.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pipeline.compute.compiled import compiled
from pipeline.compute.tensor_threads import in_parts

MIN_PRODUCTS_PER_PART = 2**21
MIN_CHANNELS_PER_PART = 128

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]


def distances(video: Tensor, table: Tensor, index: Tensor) -> Tensor:
    """Returns the Euclidean distance from `video[b]` to `table[index[b, k]]`, as B x K.

    `video` is B x E, `table` is P x E and `index` is B x K.
    """
    if video.is_cpu:
        return _FusedDistances.apply(video, table, index)
    return plain_distances(video, table, index)


def plain_distances(video: Tensor, table: Tensor, index: Tensor) -> Tensor:
    chosen = table.index_select(0, index.flatten()).unflatten(0, index.shape)
    return (video[:, None] - chosen).norm(dim=-1)


class _FusedDistances(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, video: Tensor, table: Tensor, index: Tensor) -> Tensor:
        inputs = video.detach().numpy(), table.detach().numpy(), index.numpy()
        # In this order, clips that use the same rows of the table find them in the cache.
        order = index.numpy()[:, 0].argsort(kind="stable")
        out = torch.empty(index.shape)
        max_parts = index.numel() * video.shape[1] // MIN_PRODUCTS_PER_PART
        in_parts(lambda part: _forward_loop(*inputs, order[part], out.numpy()), len(out), max_parts)
        context.arrays = (*inputs, order)
        context.save_for_backward(out)
        return out

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        video, table, index, order = context.arrays
        (out,) = context.saved_tensors
        scales = (gradients[0] / out.clamp(min=1e-6)).contiguous().numpy()
        grad_video = torch.zeros(video.shape)
        grad_table = torch.zeros(table.shape)
        outputs = grad_video.numpy(), grad_table.numpy()

        # Any clip may add to any row of the table, so threads divide the channels, not the clips.
        def add_channels(part: slice) -> None:
            _backward_loop(video, table, index, order, part.start, part.stop, scales, *outputs)

        width = video.shape[1]
        max_parts = min(index.size * width // MIN_PRODUCTS_PER_PART, width // MIN_CHANNELS_PER_PART)
        in_parts(add_channels, width, max_parts)
        return grad_video, grad_table, None


@compiled
def _forward_loop(video: Floats, table: Floats, index: Indices, rows: Indices, out: Floats) -> None:
    """Writes the given rows of `out`, which is B x K."""
    for row in rows:
        for k in range(index.shape[1]):
            source, target = video[row], table[index[row, k]]
            total = np.float32(0)
            for channel in range(len(source)):
                difference = source[channel] - target[channel]
                total += difference * difference
            out[row, k] = np.sqrt(total)


@compiled
def _backward_loop(
    video: Floats,
    table: Floats,
    index: Indices,
    rows: Indices,
    start: int,
    end: int,
    scales: Floats,  # B x K: the gradient of each distance, divided by that distance.
    grad_video: Floats,
    grad_table: Floats,
) -> None:
    """Adds to `grad_video` and `grad_table`, in the channels from `start` to `end`."""
    for row in rows:
        for k in range(index.shape[1]):
            scale = scales[row, k]
            if scale != 0:  # A triplet that already meets its margin has no gradient.
                source, target = video[row, start:end], table[index[row, k], start:end]
                grad_source = grad_video[row, start:end]
                grad_target = grad_table[index[row, k], start:end]
                for channel in range(len(source)):
                    gradient = scale * (source[channel] - target[channel])
                    grad_source[channel] += gradient
                    grad_target[channel] -= gradient
