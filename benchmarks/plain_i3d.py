"""The baseline for I3D: the network layer by layer in eager float32, as it is usually written."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from pipeline.features.backbones.i3d import BATCH_NORM_EPSILON, BLOCKS, POOLS
from pipeline.features.kernels.pooling import Triple, same_padding


def _padded(video: Tensor, kernel: Triple, stride: Triple) -> Tensor:
    sides = [same_padding(*axis) for axis in zip(video.shape[2:], kernel, stride, strict=True)]
    return functional.pad(video, [side for pair in reversed(sides) for side in pair])


def _pool(video: Tensor, kernel: Triple, stride: Triple) -> Tensor:
    return functional.max_pool3d(_padded(video, kernel, stride), kernel, stride)


class PlainI3D:
    """Reads piergiaj's checkpoints. Its input is batch x frames x height x width x channels."""

    def __init__(self, checkpoint: Path) -> None:
        self._state = torch.load(checkpoint, weights_only=True)

    def _unit(self, video: Tensor, name: str, step: int = 1) -> Tensor:
        kernel = self._state[f"{name}.conv3d.weight"]
        video = functional.conv3d(_padded(video, kernel.shape[2:], (step,) * 3), kernel, None, step)
        mean, variance, gain, bias = (
            self._state[f"{name}.bn.{key}"]
            for key in ("running_mean", "running_var", "weight", "bias")
        )
        return functional.batch_norm(
            video, mean, variance, gain, bias, eps=BATCH_NORM_EPSILON
        ).relu()

    @torch.inference_mode()
    def __call__(self, video: Tensor) -> Tensor:
        video = self._unit(video.movedim(-1, 1).contiguous(), "Conv3d_1a_7x7", step=2)
        for name in ["Conv3d_2b_1x1", "Conv3d_2c_3x3", *BLOCKS]:
            if name in POOLS:
                video = _pool(video, *POOLS[name])
            if name not in BLOCKS:
                video = self._unit(video, name)
                continue
            branches = [
                self._unit(video, f"{name}.b0"),
                self._unit(self._unit(video, f"{name}.b1a"), f"{name}.b1b"),
                self._unit(self._unit(video, f"{name}.b2a"), f"{name}.b2b"),
                self._unit(_pool(video, (3, 3, 3), (1, 1, 1)), f"{name}.b3b"),
            ]
            video = torch.cat(branches, dim=1)
        return video.mean(dim=(2, 3, 4))
