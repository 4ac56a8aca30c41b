"""The parts that our transformers share, read straight from a transformers checkpoint.

They run without the transformers package, which takes seconds to import and rebuilds their
position tables in every call. Tests hold them to it. Tokens are batch x positions x channels, in
float32 whatever the type of the layers.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor
from torch.nn import functional

from pipeline.errors import UserError
from pipeline.features.kernels.linear import FastLinear

Layer = Callable[[Tensor], Tensor]
LinearClass = Callable[[Tensor, Any, bool], Layer]  # From a weight, a bias and `then_gelu`.
CPU = torch.device("cpu")
# In bfloat16 on a CPU, plain products are twice as fast as torch's fused attention. Their memory
# grows with the square of the number of positions.
MOST_PLAIN_POSITIONS = 1024


class Checkpoint:
    """Makes layers from the weights in a model's folder, on one device and in one type."""

    def __init__(
        self,
        folder: Path,
        config: dict[str, Any],
        setting: str,
        device: torch.device = CPU,
        dtype: torch.dtype = torch.float32,
        linear_class: LinearClass = FastLinear,
    ) -> None:
        self.config = config
        self._setting = setting
        self.device = device
        self._dtype = dtype
        self._linear_class = linear_class
        try:
            files = [safe_open(path, "pt") for path in sorted(folder.glob("*.safetensors"))]
        except SafetensorError as error:
            raise UserError(f"{setting}: the weights in {folder} are damaged: {error}") from error
        # A classifier keeps its encoder's weights under the name of the model's type.
        prefix = f"{config['model_type']}."
        self._places = {
            name.removeprefix(prefix): (file, name)
            for file in files
            for name in file.keys()  # noqa: SIM118  A file cannot be iterated.
        }

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def _stored(self, name: str) -> Tensor:
        """The tensor as it lies in its file, which stays mapped for as long as the tensor lives."""
        if name not in self:
            raise UserError(f"{self._setting}: the weights lack {name}. Choose a complete model.")
        file, stored_name = self._places[name]
        return file.get_tensor(stored_name)

    def __getitem__(self, name: str) -> Tensor:
        return self._stored(name).to(self.device, torch.float32, copy=True)

    def _rows(self, names: list[str], scale: Tensor | None) -> Tensor:
        """The rows of these tensors one after another, in the layers' type."""
        parts = [self._stored(name).to(self.device) for name in names]
        if scale is not None:
            parts = [(part.float().t() * scale).t() for part in parts]
        return torch.cat([part.to(self._dtype) for part in parts])

    def linear(
        self,
        *names: str,
        then_gelu: bool = False,
        scale: Tensor | None = None,
        has_bias: bool = True,
    ) -> Layer:
        """One layer with the outputs of all these side by side, each channel times its `scale`."""
        weight = self._rows([f"{name}.weight" for name in names], scale).flatten(1)
        bias = self._rows([f"{name}.bias" for name in names], scale) if has_bias else None
        return self._linear_class(weight, bias, then_gelu)

    def norm(self, name: str) -> Layer:
        weight, bias = self[f"{name}.weight"], self[f"{name}.bias"]
        epsilon = self.config.get("layer_norm_eps", 1e-6)
        return lambda tokens: functional.layer_norm(tokens, weight.shape, weight, bias, epsilon)

    def mlp(self, norm: str, name: str, scale: Tensor | None = None) -> Layer:
        """The second half of a block, without its residual connection."""
        normalise = self.norm(norm)
        widen = self.linear(f"{name}.fc1", then_gelu=True)
        narrow = self.linear(f"{name}.fc2", scale=scale)
        return lambda tokens: narrow(widen(normalise(tokens)))

    def attention(self, name: str, heads: int, is_causal: bool = False) -> "Attention":
        """A layer whose parts have the names that CLIP gave them."""
        inputs = self.linear(*(f"{name}.{part}_proj" for part in "qkv"))
        return Attention(heads, inputs, self.linear(f"{name}.out_proj"), is_causal)


def is_plain(config: dict[str, Any]) -> bool:
    """Whether a model has the usual blocks, which are the only ones written here."""
    has_gelu = config.get("hidden_act", "gelu") == "gelu" and not config.get("use_swiglu_ffn")
    return has_gelu and config.get("qkv_bias", True)


def attend(queries: Tensor, keys: Tensor, values: Tensor, is_causal: bool = False) -> Tensor:
    """From batch x positions x heads x channels, to tokens with the heads side by side."""
    queries, keys, values = (tensor.transpose(1, 2) for tensor in (queries, keys, values))
    is_short = keys.shape[2] <= MOST_PLAIN_POSITIONS
    if queries.is_cpu and queries.dtype == torch.bfloat16 and is_short and not is_causal:
        weights = (queries * queries.shape[3] ** -0.5) @ keys.transpose(2, 3)
        attended = weights.softmax(dim=-1) @ values
    else:
        attended = functional.scaled_dot_product_attention(
            queries, keys, values, is_causal=is_causal
        )
    return attended.transpose(1, 2).flatten(2)


class Attention(NamedTuple):
    """Self-attention, without a layer norm or a residual connection."""

    heads: int
    queries_keys_values: Layer
    project: Layer
    is_causal: bool = False  # If so, no token sees a later one.

    def __call__(self, tokens: Tensor, rotate: Layer | None = None) -> Tensor:
        projected = self.queries_keys_values(tokens).unflatten(2, (3, self.heads, -1))
        queries_and_keys = rotate(projected[:, :, :2]) if rotate else projected[:, :, :2]
        queries, keys = queries_and_keys.unbind(2)
        return self.project(attend(queries, keys, projected[:, :, 2], self.is_causal))


class Block(NamedTuple):
    """Self-attention and then an MLP, each after a layer norm."""

    norm: Layer
    attention: Attention
    mlp: Layer

    def __call__(
        self, tokens: Tensor, rotate: Layer | None = None, positions_kept: int | None = None
    ) -> Tensor:
        tokens = tokens + self.attention(self.norm(tokens), rotate)
        tokens = tokens[:, :positions_kept].contiguous()
        return tokens.add_(self.mlp(tokens))


def patches(pixels: Tensor, sides: Sequence[int]) -> Tensor:
    """Cuts batch x RGB x ... into tokens, whose channels are in a convolution's order."""
    for axis, side in enumerate(sides, start=2):
        pixels = pixels.unfold(axis, side, side)
    return pixels.movedim(1, len(sides) + 1).flatten(1, len(sides)).flatten(2)
