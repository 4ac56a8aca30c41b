"""TV-L1 optical flow (Zach, Pock and Bischof, 2007), with the defaults of OpenCV's DualTVL1.

Tensors are pairs x channels x height x width. Flow's channels are right and down, in pixels.
"""

import cv2
import torch
from torch import Tensor
from torch.nn import functional

from pipeline.features.kernels import tvl1_solvers

SCALES = 5
SCALE_STEP = 0.8
SMALLEST_SIDE_PX = 16
WARPS = 5


def _smaller(images: Tensor) -> Tensor:
    """The next level of the pyramid. As in OpenCV, its size is rounded to the nearest pixel."""
    height, width = (round(side * SCALE_STEP) for side in images.shape[2:])
    edged = functional.pad(images, [0, 1, 0, 1], "replicate")
    return functional.interpolate(edged, None, SCALE_STEP, "bilinear")[..., :height, :width]


def _with_gradient(image: Tensor) -> Tensor:
    """The image, and its central differences to the right and down."""
    edged = functional.pad(image, [1, 1, 1, 1], "replicate")
    right = edged[..., 1:-1, 2:] - edged[..., 1:-1, :-2]
    down = edged[..., 2:, 1:-1] - edged[..., :-2, 1:-1]
    return torch.cat([image, right / 2, down / 2], dim=1).contiguous(
        memory_format=torch.channels_last
    )


def _sample_batch(images: Tensor, positions: Tensor) -> Tensor:
    height, width = images.shape[2:]
    grid = positions.movedim(1, -1) * positions.new_tensor([2 / (width - 1), 2 / (height - 1)]) - 1
    return functional.grid_sample(images, grid, "bicubic", align_corners=True)


def _sample_on_cpu(images: Tensor, positions: Tensor) -> Tensor:
    """Does what `_sample_batch` does, for one pair and several times faster."""
    right, down = positions[0].numpy()
    sampled = cv2.remap(images[0].movedim(0, -1).numpy(), right, down, cv2.INTER_CUBIC)
    return torch.from_numpy(sampled).movedim(-1, 0)[None].contiguous()


def _refine(before: Tensor, after: Tensor, flow: Tensor, as_batch: bool) -> Tensor:
    """Improves the flow at one level of the pyramid."""
    sample = _sample_batch if as_batch else _sample_on_cpu
    solve = tvl1_solvers.plain_solve if as_batch else tvl1_solvers.solve_on_cpu
    pairs, _, height, width = flow.shape
    axes = (torch.arange(size, dtype=flow.dtype, device=flow.device) for size in (width, height))
    pixels = torch.stack(torch.meshgrid(*axes, indexing="xy"))
    after = _with_gradient(after)
    dual = flow.new_zeros(pairs, 4, height, width)
    for _ in range(WARPS):
        # Near this flow, the difference in brightness is offset + slope . flow.
        linear = sample(after, pixels + flow)
        linear[:, 0].sub_(before[:, 0]).addcmul_(linear[:, 1], flow[:, 0], value=-1)
        linear[:, 0].addcmul_(linear[:, 2], flow[:, 1], value=-1)
        solve(linear, flow, dual)
    return flow


def tvl1(before: Tensor, after: Tensor, as_batch: bool | None = None) -> Tensor:
    """The flow between grey pictures (0 to 255). By default, only a GPU works `as_batch`."""
    as_batch = before.is_cuda if as_batch is None else as_batch
    if not as_batch and len(before) > 1:  # One pair's arrays stay in the cache.
        return torch.cat(
            [tvl1(*pair) for pair in zip(before.split(1), after.split(1), strict=True)]
        )
    pyramid = [torch.cat([before, after], dim=1).float()]
    while len(pyramid) < SCALES and min(pyramid[-1].shape[2:]) * SCALE_STEP >= SMALLEST_SIDE_PX:
        pyramid.append(_smaller(pyramid[-1]))
    flow = torch.zeros_like(pyramid[-1])
    for pictures in reversed(pyramid):
        flow = functional.interpolate(flow, pictures.shape[2:], mode="bilinear") / SCALE_STEP
        flow = _refine(pictures[:, :1], pictures[:, 1:], flow.contiguous(), as_batch)
    return flow
