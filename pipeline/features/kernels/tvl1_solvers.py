"""The inner iterations of TV-L1: one formula, swept over a batch by torch or by compiled loops.

`linear` has the offset and two slopes of the difference in brightness. `dual` has a right and a
down part for each channel of `flow`. Both solvers change `flow` and `dual` in place.
"""

from typing import Any

import cv2
import numpy as np
import torch
from numba.extending import overload, register_jitable
from torch import Tensor
from torch.nn import functional

from pipeline.compute.compiled import compiled

# NumPy's float32, since a Python float would make the compiled loops work in double precision.
_TAU, _LAMBDA, _THETA = np.array([0.25, 0.15, 0.3], np.float32)
_REACH, _DUAL_STEP = _LAMBDA * _THETA, _TAU / _THETA
_ZERO, _ONE, _HALF, _TINY = np.array([0, 1, 0.5, 1e-7], np.float32)
SETTLED_PX = 0.01  # The root mean square of a step that ends the iterations.
ROUNDS, STEPS_PER_ROUND, MEDIAN_PX = 10, 30, 5
STEPS_PER_CHECK = 5  # A batch asks the device this often which pairs have settled.

Values = Any  # One pixel's numbers, or tensors of them.


def _clamp(value: Values, limit: Values) -> Values:
    return value.clamp(-limit, limit)


@overload(_clamp, strict=False)
def _clamp_number(value: Values, limit: Values) -> Values:
    return lambda value, limit: min(max(value, -limit), limit)


@register_jitable
def _flow_step(
    offset: Values,
    slope_x: Values,
    slope_y: Values,
    u: Values,
    v: Values,
    u_pull: Values,
    v_pull: Values,
) -> tuple[Values, Values]:
    """Towards equal brightness, as far as is allowed, and along the divergence of the dual."""
    difference = offset + slope_x * u + slope_y * v
    push = _clamp(difference / (slope_x * slope_x + slope_y * slope_y + _TINY), _REACH)
    return u_pull * _THETA - push * slope_x, v_pull * _THETA - push * slope_y


@register_jitable
def _next_dual(
    right: Values, down: Values, to_right: Values, to_down: Values
) -> tuple[Values, Values]:
    """From one channel's dual, and its flow's forward differences."""
    shrink = _ONE / ((to_right * to_right + to_down * to_down) ** _HALF * _DUAL_STEP + _ONE)
    return (right + to_right * _DUAL_STEP) * shrink, (down + to_down * _DUAL_STEP) * shrink


@compiled
def _sweep_dual(flow: Any, below: Any, right: Any, down: Any) -> None:
    after, last = flow[1:], len(flow) - 1
    for x in range(last):
        right[x], down[x] = _next_dual(right[x], down[x], after[x] - flow[x], below[x] - flow[x])
    right[last], down[last] = _next_dual(_ZERO, down[last], _ZERO, below[last] - flow[last])


@compiled
def _sweep_pull(right: Any, down: Any, above: Any, pull: Any) -> None:
    pull[0] = right[0] + down[0] - above[0]
    left, right, down, above, pull = right, right[1:], down[1:], above[1:], pull[1:]
    for x in range(len(pull)):
        pull[x] = right[x] - left[x] + down[x] - above[x]


@compiled
def _sweep_flow(
    offset: Any, slope_x: Any, slope_y: Any, u: Any, v: Any, u_pull: Any, v_pull: Any
) -> Any:
    moved = _ZERO
    for x in range(len(u)):
        du, dv = _flow_step(offset[x], slope_x[x], slope_y[x], u[x], v[x], u_pull[x], v_pull[x])
        u[x] += du
        v[x] += dv
        moved += du * du + dv * dv
    return moved


@compiled
def _settles_in_a_round(linear: Any, flow: Any, dual: Any) -> bool:
    """The dual follows a row behind the flow, so a step passes over memory once."""
    _, height, width = flow.shape
    pull, nothing = np.empty((2, width), np.float32), np.zeros(width, np.float32)
    for _ in range(STEPS_PER_ROUND):
        moved = _ZERO
        for y in range(height + 1):
            if y < height:
                for c in range(2):
                    above = dual[2 + c, y - 1] if y else nothing
                    _sweep_pull(dual[c, y], dual[2 + c, y], above, pull[c])
                moved += _sweep_flow(
                    linear[0, y],
                    linear[1, y],
                    linear[2, y],
                    flow[0, y],
                    flow[1, y],
                    pull[0],
                    pull[1],
                )
            for c in range(2 if y else 0):
                below = flow[c, min(y, height - 1)]
                _sweep_dual(flow[c, y - 1], below, dual[c, y - 1], dual[2 + c, y - 1])
        if moved <= SETTLED_PX**2 * height * width:
            return True
    return False


def solve_on_cpu(linear: Tensor, flow: Tensor, dual: Tensor) -> None:
    for pair in zip(linear.numpy(), flow.numpy(), dual.numpy(), strict=True):
        for _ in range(ROUNDS):
            for channel in pair[1]:
                cv2.medianBlur(channel, MEDIAN_PX, channel)
            if _settles_in_a_round(*pair):
                break


def _median(flow: Tensor) -> Tensor:
    edged = functional.pad(flow, [MEDIAN_PX // 2] * 4, "replicate")
    windows = edged.unfold(2, MEDIAN_PX, 1).unfold(3, MEDIAN_PX, 1)
    # A few pairs at a time, since the windows take 25 times the room.
    return torch.cat([part.flatten(4).median(dim=4).values for part in windows.split(16)])


def _step_batch(linear: Tensor, flow: Tensor, dual: Tensor, is_moving: Tensor) -> Tensor:
    """Returns which pairs are still moving. The others are left as they are."""
    right, down = dual.chunk(2, dim=1)
    pull = right + down
    pull[..., 1:] -= right[..., :-1]
    pull[..., 1:, :] -= down[..., :-1, :]
    step = torch.stack(_flow_step(*linear.unbind(1), *flow.unbind(1), *pull.unbind(1)), dim=1)
    flow.addcmul_(step, is_moving)
    differences = (
        flow.diff(dim=3, append=flow[..., -1:]),
        flow.diff(dim=2, append=flow[..., -1:, :]),
    )
    torch.where(is_moving, torch.cat(_next_dual(right, down, *differences), dim=1), dual, out=dual)
    return is_moving & (2 * step.square().mean(dim=(1, 2, 3), keepdim=True) > SETTLED_PX**2)


def solve_batch(linear: Tensor, flow: Tensor, dual: Tensor) -> None:
    """Each pair stops when it would have stopped alone, so its company changes nothing."""
    moving = torch.arange(len(flow), device=flow.device)
    for step in range(0, ROUNDS * STEPS_PER_ROUND, STEPS_PER_CHECK):
        own_linear, own_flow, own_dual = linear[moving], flow[moving], dual[moving]
        if step % STEPS_PER_ROUND == 0:
            own_flow = _median(own_flow)
        is_moving = flow.new_ones(len(moving), 1, 1, 1, dtype=torch.bool)
        for _ in range(STEPS_PER_CHECK):
            is_moving = _step_batch(own_linear, own_flow, own_dual, is_moving)
        flow[moving], dual[moving] = own_flow, own_dual
        if not len(moving := moving[is_moving.flatten()]):
            return
