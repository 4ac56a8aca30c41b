"""Attention and distances on a CPU, where copying a batch would take longer than its arithmetic.

Sizes as in kernels.py, with V values of a head.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pipeline.compute.tensor_threads import in_parts
from pipeline.learning.data.ragged import Seconds
from pipeline.learning.kernels import loops as kernels

POOLED_CHANNELS_IN_CACHE = 2**18  # Clips are pooled and projected so few at a time.
LEAST_CHANNELS_PER_PART = 2**15
LEAST_PRODUCTS_PER_PART, LEAST_WIDTH_PER_PART = 2**21, 128


def _table(seconds: Seconds) -> kernels.Table:
    table = seconds.table.numpy()
    return table.view(np.int16) if table.dtype == np.float16 else table


def _chunks(rows: Tensor, seconds: Seconds) -> tuple[Tensor, ...]:
    return rows.chunk(1 + len(rows) * seconds.table[0].numel() // POOLED_CHANNELS_IN_CACHE)


def _most_parts(rows: Tensor, seconds: Seconds) -> int:
    """Few parts at first and then slowly more, since each has sums of its own to add up."""
    return math.isqrt(len(rows) * seconds.table[0].numel() // LEAST_CHANNELS_PER_PART)


class Attend(torch.autograd.Function):
    """Pools each clip once for each draw of dropout, and projects it: B x H x V for each.

    Only the last has a gradient. `value` is V x (C + 1), with the bias last.
    """

    @staticmethod
    def forward(
        context: Any, seconds: Seconds, action: Tensor, queries: Tensor, value: Tensor, kept: Tensor
    ) -> tuple[Tensor, ...]:
        table, spans, weights = _table(seconds), seconds.spans.numpy(), torch.empty(kept.shape[1:])
        draws, heads, (width, channels) = len(kept), table.shape[1], value.shape
        inputs = action.numpy(), queries.detach().numpy(), kept.numpy(), weights.numpy()
        outs = [torch.empty(len(action), heads, width) for _ in range(draws)]
        order = action.argsort(stable=True)  # So that a query stays in the cache.

        def attend(part: slice) -> None:
            for rows in _chunks(order[part], seconds):
                pooled = torch.empty(draws, len(rows), heads, channels)
                kernels.attend(table, spans, rows.numpy(), *inputs, pooled.numpy())
                projected = (value @ pooled.view(-1, channels).T).T  # MKL is faster this way round.
                for out, own in zip(outs, projected.unflatten(0, pooled.shape[:3]), strict=True):
                    out.numpy()[rows.numpy()] = own.numpy()

        in_parts(attend, len(order), _most_parts(order, seconds))
        context.seconds, context.queries_shape = seconds, queries.shape
        context.save_for_backward(action, order, value, kept[-1], weights)
        context.mark_non_differentiable(*outs[:-1])
        context.set_materialize_grads(False)
        return tuple(outs)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        action, order, value, kept, weights = context.saved_tensors
        seconds, gradient = context.seconds, gradients[-1].contiguous()
        table, spans = _table(seconds), seconds.spans.numpy()
        of_queries, of_value = torch.zeros(context.queries_shape), torch.zeros_like(value)

        def attend(part: slice) -> tuple[slice, Tensor, Tensor]:
            actions = slice(int(action[order[part][0]]), int(action[order[part][-1]]) + 1)
            own_queries, own_value = (torch.zeros_like(t) for t in (of_queries[actions], value))
            inputs = (action - actions.start).numpy(), kept.numpy(), weights.numpy()
            for rows in _chunks(order[part], seconds):
                of_out = gradient.index_select(0, rows)
                pooled = torch.empty_like(of_pooled := of_out @ value)
                filled = of_pooled.numpy(), own_queries.numpy(), pooled.numpy()
                kernels.attend_backward(table, spans, rows.numpy(), *inputs, *filled)
                own_value.addmm_(of_out.flatten(0, 1).T, pooled.flatten(0, 1))
            return actions, own_queries, own_value

        for actions, own_queries, own_value in in_parts(
            attend, len(order), _most_parts(order, seconds)
        ):
            of_queries[actions] += own_queries
            of_value += own_value
        return None, None, of_queries, of_value, None


class Distances(torch.autograd.Function):
    """B x K, from B x E videos to the rows of a P x E table that a B x K index names."""

    @staticmethod
    def forward(context: Any, video: Tensor, table: Tensor, index: Tensor) -> Tensor:
        arrays = video.detach().numpy(), table.detach().numpy(), index.numpy()
        order = arrays[2][:, 0].argsort(
            kind="stable"
        )  # So that the table's rows stay in the cache.
        out = torch.empty(index.shape)
        in_parts(
            lambda part: kernels.distances(*arrays, order[part], out.numpy()),
            len(order),
            index.numel() * video.shape[1] // LEAST_PRODUCTS_PER_PART,
        )
        context.arrays = (*arrays, order)
        context.save_for_backward(out)
        return out

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        pulls = (gradients[0] / context.saved_tensors[0].clamp(min=1e-6)).contiguous()
        of_video, of_table = (torch.zeros(array.shape) for array in context.arrays[:2])
        video, table, index, order = context.arrays
        filled, width = (of_video.numpy(), of_table.numpy()), video.shape[1]

        def pull(part: slice) -> None:  # Cut by channel, since any clip may pull on any row.
            kernels.distances_backward(
                video, table, index, order, part.start, part.stop, pulls.numpy(), *filled
            )

        by_work = index.size * width // LEAST_PRODUCTS_PER_PART
        in_parts(pull, width, min(by_work, width // LEAST_WIDTH_PER_PART))
        return of_video, of_table, None
