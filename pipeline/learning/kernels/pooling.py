"""Attention pooling of each clip's seconds. The package's docstring names the dimensions.

The plain version copies the batch, and computes a key and a value for each second. The fused
version reads each clip directly from the float16 table. It multiplies the queries by the key's
weights, and passes only the pooled vector through the value layer.
"""

import math
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from pipeline.compute.compiled import compiled
from pipeline.compute.tensor_threads import in_parts
from pipeline.learning.data.batch import RaggedSeconds
from pipeline.learning.kernels.linear import linear, product

CHANNELS_PER_CHUNK = 2**18  # The pooled vectors of one chunk should stay in the CPU's cache.
MIN_CHANNELS_PER_PART = 2**15

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]
Features = NDArray[np.int16] | Floats  # Numba has no float16, so its bits are passed as int16.


def attention_pool(
    seconds: RaggedSeconds,
    action: Tensor,  # B
    queries: Tensor,  # A x H x V
    key: nn.Linear,  # From C to V
    value: nn.Linear,  # From C to V
    dropout_masks: Tensor,  # D x N x H
) -> list[Tensor]:
    """Returns B x H x V for each dropout mask. Only the last result may be used for gradients."""
    if not action.is_cpu:
        return plain_attention_pool(seconds, action, queries, key, value, dropout_masks)
    projection = torch.cat([value.weight, value.bias[:, None]], dim=1)
    # query . (key @ second) equals (query @ key) . second, which needs no key for each second.
    queries = linear(queries.flatten(0, 1), key.weight.T).unflatten(0, queries.shape[:2])
    return list(_FusedPool.apply(seconds, action, queries, projection, dropout_masks))


def attention_weights(
    seconds: RaggedSeconds, features: Tensor, action: Tensor, queries: Tensor, key: nn.Linear
) -> Tensor:
    """Returns N x H weights that sum to 1 over each clip. `features` is `seconds.gathered()`."""
    queries = seconds.for_each_second(queries.index_select(0, action))
    # The key's bias adds the same amount to every second's score, so the softmax would cancel it.
    keys = functional.linear(features, key.weight)
    return seconds.softmax((keys * queries).sum(dim=-1))


def plain_attention_pool(
    seconds: RaggedSeconds,
    action: Tensor,
    queries: Tensor,
    key: nn.Linear,
    value: nn.Linear,
    dropout_masks: Tensor,
) -> list[Tensor]:
    features = seconds.gathered()
    weights = attention_weights(seconds, features, action, queries, key)
    values = value(features)
    return [seconds.reduce((weights * mask)[..., None] * values, "sum") for mask in dropout_masks]


class _FusedPool(torch.autograd.Function):
    """Runs the compiled loops. Threads take parts of the batch, and work on them chunk by chunk."""

    @staticmethod
    def forward(
        context: Any,
        seconds: RaggedSeconds,
        action: Tensor,
        queries: Tensor,  # A x H x C
        projection: Tensor,  # V x (C + 1): the value layer's weights, then its bias.
        dropout_masks: Tensor,
    ) -> tuple[Tensor, ...]:
        masks, batch_seconds, heads = dropout_masks.shape
        width, channels = projection.shape
        weights = torch.empty(batch_seconds, heads)
        outputs = [torch.empty(len(action), heads, width) for _ in range(masks)]
        order = action.argsort(stable=True)  # Clips of one action then find its query in the cache.
        inputs = (*_arrays_of(seconds), action.numpy(), queries.detach().numpy())

        def pool_part(part: slice) -> None:
            for chunk in _chunks(order[part], seconds):
                pooled = torch.empty(masks, len(chunk), heads, channels)
                _forward_loop(
                    *inputs, dropout_masks.numpy(), chunk.numpy(), weights.numpy(), pooled.numpy()
                )
                projected = product(pooled.view(-1, channels), projection.T)
                by_mask = projected.unflatten(0, pooled.shape[:3])
                for output, values in zip(outputs, by_mask, strict=True):
                    output.numpy()[chunk.numpy()] = values.numpy()

        in_parts(pool_part, len(order), _max_parts(order, seconds))
        context.seconds = seconds
        context.queries_shape = queries.shape
        context.save_for_backward(action, order, projection, dropout_masks[-1], weights)
        context.mark_non_differentiable(*outputs[:-1])
        context.set_materialize_grads(False)
        return tuple(outputs)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        action, order, projection, dropout_mask, weights = context.saved_tensors
        seconds = context.seconds
        grad_output = gradients[-1].contiguous()
        grad_queries = torch.zeros(context.queries_shape)
        grad_projection = torch.zeros_like(projection)

        def gradients_of_part(part: slice) -> tuple[slice, Tensor, Tensor]:
            # The clips are sorted by action, so a part needs only one range of the queries.
            clips = order[part]
            actions = slice(int(action[clips[0]]), int(action[clips[-1]]) + 1)
            part_grad_queries = torch.zeros_like(grad_queries[actions])
            part_grad_projection = torch.zeros_like(projection)
            inputs = (*_arrays_of(seconds), (action - actions.start).numpy(), weights.numpy())
            for chunk in _chunks(clips, seconds):
                grad_chunk = grad_output.index_select(0, chunk)
                grad_heads = grad_chunk.flatten(0, 1)
                grad_pooled = product(grad_heads, projection).unflatten(0, grad_chunk.shape[:2])
                pooled = torch.empty_like(grad_pooled)
                outputs = part_grad_queries.numpy(), pooled.numpy()
                _backward_loop(
                    *inputs, dropout_mask.numpy(), chunk.numpy(), grad_pooled.numpy(), *outputs
                )
                part_grad_projection += product(grad_heads.T, pooled.flatten(0, 1))
            return actions, part_grad_queries, part_grad_projection

        parts = in_parts(gradients_of_part, len(order), _max_parts(order, seconds))
        for actions, part_grad_queries, part_grad_projection in parts:
            grad_queries[actions] += part_grad_queries
            grad_projection += part_grad_projection
        return None, None, grad_queries, grad_projection, None


def _arrays_of(seconds: RaggedSeconds) -> tuple[Features, Indices]:
    table = seconds.table.numpy()
    if table.dtype == np.float16:
        table = table.view(np.int16)
    return table, seconds.spans.numpy()


def _chunks(clips: Tensor, seconds: RaggedSeconds) -> tuple[Tensor, ...]:
    return clips.chunk(1 + len(clips) * seconds.table[0].numel() // CHANNELS_PER_CHUNK)


def _max_parts(clips: Tensor, seconds: RaggedSeconds) -> int:
    """Grows slowly with the batch, because each part has its own gradients to be added up."""
    return math.isqrt(len(clips) * seconds.table[0].numel() // MIN_CHANNELS_PER_PART)


@compiled
def _forward_loop(
    table: Features,  # S x H x C
    spans: Indices,  # B x 3: see RaggedSeconds.spans.
    action: Indices,  # B
    queries: Floats,  # A x H x C
    dropout_masks: Floats,  # D x N x H
    chunk: Indices,  # R: the clips to work on.
    weights: Floats,  # Output, N x H: the attention weights, before dropout.
    pooled: Floats,  # Output, D x R x H x (C + 1)
) -> None:
    longest = (spans[chunk, 2] - spans[chunk, 1]).max()
    scratch = np.empty((longest, table.shape[1]), np.float32)
    for n, row in enumerate(chunk):
        first, start, end = spans[row, 0], spans[row, 1], spans[row, 2]
        clip = table[first : first + end - start]
        clip_weights = weights[start:end]
        _dot_each_second(clip, queries[action[row]], clip_weights)
        for head in range(clip.shape[1]):  # A softmax over the seconds, in place.
            highest = clip_weights[0, head]
            for second in range(len(clip)):
                highest = max(highest, clip_weights[second, head])
            total = np.float32(0)
            for second in range(len(clip)):
                clip_weights[second, head] = np.exp(clip_weights[second, head] - highest)
                total += clip_weights[second, head]
            for second in range(len(clip)):
                clip_weights[second, head] /= total
        for mask in range(len(dropout_masks)):
            _pool_clip(clip, clip_weights, dropout_masks[mask, start:end], scratch, pooled[mask, n])


@compiled
def _backward_loop(
    table: Features,
    spans: Indices,
    action: Indices,
    weights: Floats,
    dropout_mask: Floats,  # N x H
    chunk: Indices,
    grad_pooled: Floats,  # R x H x (C + 1)
    grad_queries: Floats,  # Output, A x H x C: this chunk's share is added to it.
    pooled: Floats,  # Output, R x H x (C + 1): computed again, for the projection's gradient.
) -> None:
    longest = (spans[chunk, 2] - spans[chunk, 1]).max()
    scratch = np.empty((longest, table.shape[1]), np.float32)
    for n, row in enumerate(chunk):
        first, start, end = spans[row, 0], spans[row, 1], spans[row, 2]
        clip = table[first : first + end - start]
        clip_weights = weights[start:end]
        clip_mask = dropout_mask[start:end]
        _dot_each_second(clip, grad_pooled[n], scratch)
        for head in range(clip.shape[1]):
            mean = np.float32(0)
            for second in range(len(clip)):  # `scratch` becomes the gradient of the weights.
                scratch[second, head] += grad_pooled[n, head, -1]
                scratch[second, head] *= clip_mask[second, head]
                mean += clip_weights[second, head] * scratch[second, head]
            for second in range(len(clip)):  # Then it becomes the gradient before the softmax.
                scratch[second, head] = clip_weights[second, head] * (scratch[second, head] - mean)
        _add_weighted_seconds(clip, scratch, grad_queries[action[row]])
        _pool_clip(clip, clip_weights, clip_mask, scratch, pooled[n])


@compiled
def _pool_clip(
    clip: Features, weights: Floats, dropout_mask: Floats, scratch: Floats, out: Floats
) -> None:
    """Writes the weighted sum of a T x H x C clip to `out`, which is H x (C + 1).

    The extra channel is the sum of the weights after dropout. It multiplies the value layer's bias.
    """
    out.fill(0)
    for second in range(clip.shape[0]):
        for head in range(clip.shape[1]):
            scratch[second, head] = weights[second, head] * dropout_mask[second, head]
            out[head, -1] += scratch[second, head]
    _add_weighted_seconds(clip, scratch, out)


@compiled
def _add_weighted_seconds(clip: Features, weights: Floats, out: Floats) -> None:
    """Adds each head's seconds to `out`, multiplied by the T x H weights."""
    seconds, heads, channels = clip.shape
    for head in range(heads):
        # Writing to `out` is the slow step, so four seconds are added at once.
        for n in range(0, seconds - 3, 4):
            w0, w1 = weights[n, head], weights[n + 1, head]
            w2, w3 = weights[n + 2, head], weights[n + 3, head]
            for channel in range(channels):
                out[head, channel] += (
                    w0 * _to_float32(clip[n, head, channel])
                    + w1 * _to_float32(clip[n + 1, head, channel])
                    + w2 * _to_float32(clip[n + 2, head, channel])
                    + w3 * _to_float32(clip[n + 3, head, channel])
                )
        for n in range(seconds - seconds % 4, seconds):
            weight = weights[n, head]
            for channel in range(channels):
                out[head, channel] += weight * _to_float32(clip[n, head, channel])


@compiled
def _dot_each_second(clip: Features, vectors: Floats, out: Floats) -> None:
    """Writes to the T x H `out` the dot product of each second with its head's row of `vectors`."""
    for second in range(clip.shape[0]):
        for head in range(clip.shape[1]):
            total = np.float32(0)
            for channel in range(clip.shape[2]):
                total += _to_float32(clip[second, head, channel]) * vectors[head, channel]
            out[second, head] = total


@intrinsic
def _to_float32(_typing_context: Any, stored_type: Any) -> Any:
    """In compiled code, reads an int16 as the bits of a float16. A float32 passes unchanged."""

    def generate_code(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        if stored_type == types.float32:
            return arguments[0]
        return builder.fpext(builder.bitcast(arguments[0], ir.HalfType()), ir.FloatType())

    return types.float32(stored_type), generate_code
