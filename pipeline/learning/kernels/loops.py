"""Compiled loops for the CPU, which read features and compositions where they lie.

Sizes: S stored seconds, N seconds of a batch, B clips of it and R of those in hand, H heads,
C channels of a head, A actions, P compositions, K of them for each clip, E embedding width.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from pipeline.features.kernels.compiled import compiled

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]
Table = NDArray[np.int16] | Floats  # S x H x C. Numba has no float16, so that comes as its bits.


@intrinsic
def _widen(_: Any, stored: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        if stored == types.float32:
            return arguments[0]
        return builder.fpext(builder.bitcast(arguments[0], ir.HalfType()), ir.FloatType())

    return types.float32(stored), generate


@compiled
def _products(clip: Table, vectors: Floats, out: Floats) -> None:
    """Of each second and head with that head's vector."""
    for second in range(clip.shape[0]):
        for head in range(clip.shape[1]):
            total = np.float32(0)
            for channel in range(clip.shape[2]):
                total += _widen(clip[second, head, channel]) * vectors[head, channel]
            out[second, head] = total


@compiled
def _add_weighted(clip: Table, weights: Floats, out: Floats) -> None:
    """Adds each head's weighted seconds to `out`. Four at a time, since stores are the cost."""
    seconds, heads, channels = clip.shape
    for head in range(heads):
        for n in range(0, seconds - 3, 4):
            w0, w1 = weights[n, head], weights[n + 1, head]
            w2, w3 = weights[n + 2, head], weights[n + 3, head]
            for c in range(channels):
                out[head, c] += (
                    w0 * _widen(clip[n, head, c])
                    + w1 * _widen(clip[n + 1, head, c])
                    + w2 * _widen(clip[n + 2, head, c])
                    + w3 * _widen(clip[n + 3, head, c])
                )
        for n in range(seconds - seconds % 4, seconds):
            weight = weights[n, head]
            for c in range(channels):
                out[head, c] += weight * _widen(clip[n, head, c])


@compiled
def _pool(clip: Table, weights: Floats, kept: Floats, scratch: Floats, out: Floats) -> None:
    """H x (C + 1). The last channel is the weights' sum, which a bias has to follow."""
    out.fill(0)
    for second in range(clip.shape[0]):
        for head in range(clip.shape[1]):
            scratch[second, head] = weights[second, head] * kept[second, head]
            out[head, -1] += scratch[second, head]
    _add_weighted(clip, scratch, out)


@compiled
def attend(
    table: Table,
    spans: Indices,  # B x 3: a clip's first second in the table, then its range in the batch.
    rows: Indices,  # R
    query_of: Indices,  # B
    queries: Floats,  # A x H x C
    kept: Floats,  # Draws x N x H: the factors of dropout.
    weights: Floats,  # Filled: N x H
    pooled: Floats,  # Filled: draws x R x H x (C + 1)
) -> None:
    scratch = np.empty(((spans[rows, 2] - spans[rows, 1]).max(), table.shape[1]), np.float32)
    for n, row in enumerate(rows):
        first, start, end = spans[row, 0], spans[row, 1], spans[row, 2]
        clip, own = table[first : first + end - start], weights[start:end]
        _products(clip, queries[query_of[row]], own)
        for head in range(own.shape[1]):
            highest, total = own[0, head], np.float32(0)
            for second in range(len(own)):
                highest = max(highest, own[second, head])
            for second in range(len(own)):
                own[second, head] = np.exp(own[second, head] - highest)
                total += own[second, head]
            for second in range(len(own)):
                own[second, head] /= total
        for draw in range(len(kept)):
            _pool(clip, own, kept[draw, start:end], scratch, pooled[draw, n])


@compiled
def attend_backward(
    table: Table,
    spans: Indices,
    rows: Indices,
    query_of: Indices,
    kept: Floats,  # N x H
    weights: Floats,
    of_pooled: Floats,  # The gradient: R x H x (C + 1)
    of_queries: Floats,  # Added to.
    pooled: Floats,  # Filled again, which is cheaper than keeping it.
) -> None:
    scratch = np.empty(((spans[rows, 2] - spans[rows, 1]).max(), table.shape[1]), np.float32)
    for n, row in enumerate(rows):
        first, start, end = spans[row, 0], spans[row, 1], spans[row, 2]
        clip, own, own_kept = (
            table[first : first + end - start],
            weights[start:end],
            kept[start:end],
        )
        _products(clip, of_pooled[n], scratch)
        for head in range(own.shape[1]):
            mean = np.float32(0)
            for second in range(len(own)):
                scratch[second, head] += of_pooled[n, head, -1]
                scratch[second, head] *= own_kept[second, head]
                mean += own[second, head] * scratch[second, head]
            for second in range(len(own)):
                scratch[second, head] = own[second, head] * (scratch[second, head] - mean)
        _add_weighted(clip, scratch, of_queries[query_of[row]])
        _pool(clip, own, own_kept, scratch, pooled[n])


@compiled
def distances(video: Floats, table: Floats, index: Indices, rows: Indices, out: Floats) -> None:
    """Fills those rows of B x K, from B x E videos to the P x E table."""
    for row in rows:
        for k in range(index.shape[1]):
            own, other, total = video[row], table[index[row, k]], np.float32(0)
            for channel in range(len(own)):
                gap = own[channel] - other[channel]
                total += gap * gap
            out[row, k] = np.sqrt(total)


@compiled
def distances_backward(
    video: Floats,
    table: Floats,
    index: Indices,
    rows: Indices,
    start: int,  # The channels in hand.
    end: int,
    pulls: Floats,  # B x K: each distance's gradient, over that distance.
    of_video: Floats,  # Both are added to.
    of_table: Floats,
) -> None:
    for row in rows:
        for k in range(index.shape[1]):
            pull = pulls[row, k]
            if pull != 0:
                own, other = video[row, start:end], table[index[row, k], start:end]
                of_own, of_other = of_video[row, start:end], of_table[index[row, k], start:end]
                for channel in range(len(own)):
                    step = pull * (own[channel] - other[channel])
                    of_own[channel] += step
                    of_other[channel] -= step
