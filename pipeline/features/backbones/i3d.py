"""Inception I3D (Carreira and Zisserman, 2017) for inference, with batch norm folded in.

Tensors are batch x frames x height x width x channels.
"""

import pickle
import re
from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.errors import UserError
from pipeline.features.kernels.convolution import WinogradConvolution, plain_convolution
from pipeline.features.kernels.pooling import Triple, max_pool

BATCH_NORM_EPSILON = 1e-3  # The weights were trained with Sonnet's default. Torch's is 1e-5.
_LOADING_ERRORS = KeyError, AttributeError, RuntimeError, OSError, EOFError, pickle.UnpicklingError

# Output channels of the branches b0, b1a, b1b, b2a, b2b and b3b.
BLOCKS = {
    "Mixed_3b": (64, 96, 128, 16, 32, 32),
    "Mixed_3c": (128, 128, 192, 32, 96, 64),
    "Mixed_4b": (192, 96, 208, 16, 48, 64),
    "Mixed_4c": (160, 112, 224, 24, 64, 64),
    "Mixed_4d": (128, 128, 256, 24, 64, 64),
    "Mixed_4e": (112, 144, 288, 32, 64, 64),
    "Mixed_4f": (256, 160, 320, 32, 128, 128),
    "Mixed_5b": (256, 160, 320, 32, 128, 128),
    "Mixed_5c": (384, 192, 384, 48, 128, 128),
}
# The kernel and stride of the max-pool before a layer.
POOLS: dict[str, tuple[Triple, Triple]] = {
    "Conv3d_2b_1x1": ((1, 3, 3), (1, 2, 2)),
    "Mixed_3b": ((1, 3, 3), (1, 2, 2)),
    "Mixed_4b": ((3, 3, 3), (2, 2, 2)),
    "Mixed_5b": ((2, 2, 2), (2, 2, 2)),
}


class _Unit(nn.Conv3d):
    """A convolution with SAME padding, followed by a ReLU."""

    winograd: WinogradConvolution | None = None

    def forward(self, input: Tensor) -> Tensor:
        if self.kernel_size[0] == 1:
            return functional.linear(input, self.weight.flatten(1), self.bias).relu_()
        if self.winograd:
            return self.winograd(input.squeeze(0))[None]
        return plain_convolution(input, self.weight, self.bias, self.stride[0])


class _Block(nn.Module):
    def __init__(self, inputs: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        b0, b1a, b1b, b2a, b2b, b3b = widths
        self.b0 = _Unit(inputs, b0, 1)
        self.b1a, self.b1b = _Unit(inputs, b1a, 1), _Unit(b1a, b1b, 3)
        self.b2a, self.b2b = _Unit(inputs, b2a, 1), _Unit(b2a, b2b, 3)
        self.b3b = _Unit(inputs, b3b, 1)
        self.outputs = b0 + b1b + b2b + b3b

    def forward(self, video: Tensor) -> Tensor:
        pooled = max_pool(video, (3, 3, 3), (1, 1, 1))
        branches = self.b0(video), self.b1b(self.b1a(video)), self.b2b(self.b2a(video))
        return torch.cat([*branches, self.b3b(pooled)], dim=-1)


class I3D(nn.Module):
    """Maps snippets scaled to [-1, 1] to 1024 features, which `logits` maps to Kinetics-400."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layers = nn.ModuleDict()
        self.layers["Conv3d_1a_7x7"] = _Unit(channels, 64, 7, stride=2)
        self.layers["Conv3d_2b_1x1"] = _Unit(64, 64, 1)
        self.layers["Conv3d_2c_3x3"] = _Unit(64, 192, 3)
        width = 192
        for name, widths in BLOCKS.items():
            self.layers[name] = block = _Block(width, widths)
            width = block.outputs
        self.logits = nn.Linear(width, 400)

    def tuned_for(self, device: torch.device, dtype: torch.dtype) -> Self:
        """Prepares the network for a device. In float32 on a CPU, its batch size must be 1."""
        self.layers.to(device, dtype, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
        if (device.type, dtype) == ("cpu", torch.float32):
            for name, unit in self.layers.named_modules():
                if isinstance(unit, _Unit) and unit.kernel_size[0] > 1 and unit.bias is not None:
                    # The later blocks have too few pixels to gain from a larger tile.
                    tile_frames = 2 if name.startswith(("Mixed_4", "Mixed_5")) else 4
                    unit.winograd = WinogradConvolution(
                        unit.weight, unit.bias, unit.stride[0], tile_frames
                    )
        return self

    def forward(self, video: Tensor) -> Tensor:
        video = video.to(next(self.layers.parameters()).dtype)
        for name, layer in self.layers.items():
            if pool := POOLS.get(name):
                video = max_pool(video, *pool)
            video = layer(video)
        frames = video.mean(dim=(2, 3), dtype=torch.float32)
        return frames.unfold(1, 2, 1).mean(dim=(1, 3))  # The network's last pool spans two frames.


def _standard_key(key: str) -> str:
    """Turns a key of hassony2/kinetics_i3d_pytorch into that of piergiaj/pytorch-i3d."""
    key = key.replace("conv3d_0c_1x1", "logits").replace(".batch3d.", ".bn.")
    key = re.sub(r"branch_(\d)\.(\d)", lambda match: f"b{match[1]}{'ab'[int(match[2])]}", key)
    return re.sub(r"^(conv3d|mixed)_", lambda m: m[0].capitalize(), key.replace("branch_0", "b0"))


def _fold(checkpoint: dict[str, Tensor], units: list[str]) -> dict[str, Tensor]:
    """Our weights, from a published state dict. Each batch norm joins its convolution."""
    unused = {_standard_key(key): value for key, value in checkpoint.items()}
    weights = {
        "logits.weight": unused.pop("logits.conv3d.weight").flatten(1),
        "logits.bias": unused.pop("logits.conv3d.bias"),
    }
    for unit in units:
        gain, bias, mean, variance = (
            unused.pop(f"{unit}.bn.{name}")
            for name in ("weight", "bias", "running_mean", "running_var")
        )
        unused.pop(f"{unit}.bn.num_batches_tracked", None)
        scale = gain / (variance + BATCH_NORM_EPSILON).sqrt()
        kernel = unused.pop(f"{unit}.conv3d.weight")
        weights[f"layers.{unit}.weight"] = kernel * scale.view(-1, 1, 1, 1, 1)
        weights[f"layers.{unit}.bias"] = bias - mean * scale
    return weights | unused  # Loading then refuses any key that was not used.


def load_i3d(path: Path, channels: int) -> I3D:
    """Loads either published PyTorch layout. `channels` is 3 for RGB and 2 for flow."""
    with torch.device("meta"):
        network = I3D(channels)
    units = [name for name, layer in network.layers.named_modules() if isinstance(layer, _Unit)]
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        network.load_state_dict(_fold(checkpoint, units), assign=True)
        if not all(weights.isfinite().all() for weights in network.parameters()):
            raise RuntimeError("some weights are NaN or infinite")
    except _LOADING_ERRORS as error:
        raise UserError(
            f"{path} is not an I3D checkpoint for {channels} channels. Use the "
            f"{'RGB' if channels == 3 else 'flow'} file of piergiaj/pytorch-i3d or "
            f"hassony2/kinetics_i3d_pytorch.\n({type(error).__name__}: {error})"
        ) from error
    return network.eval().requires_grad_(False)
