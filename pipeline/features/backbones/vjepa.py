"""V-JEPA 2 (Assran et al., 2025), summarised in two ways that suit different adverbs.

Its classifier's pooler was trained to tell what moves where, and so it sees directions. The tokens
of the patches that move still hold how they move: posture, effort and rhythm.
"""

import torch
from torch import Tensor
from torch.nn import functional

from pipeline.features.backbones.transformer import (
    Attention,
    Block,
    Checkpoint,
    Layer,
    attend,
    patches,
)

ROTARY_BASE = 10_000
# The moving tokens are read at these shares of the depth. Later layers keep less of the detail.
MOVING_DEPTHS = (2 / 3, 5 / 6)


def _rotation(grid: tuple[int, int, int], head_channels: int, device: torch.device) -> Layer:
    """Gives each token its time, row and column, each in about a third of a head's channels.

    The frequencies repeat as a whole (a b c a b c), although neighbouring channels are paired.
    That is not a true rotation, but it is what the weights were trained with.
    """
    per_axis = head_channels // 6
    frequencies = ROTARY_BASE ** -(torch.arange(per_axis) / per_axis)
    positions = torch.cartesian_prod(*(torch.arange(length) for length in grid))
    angles = (positions[:, :, None] * frequencies.repeat(2)).flatten(1)
    angles = functional.pad(angles, (0, head_channels - angles.shape[1])).to(device)
    cosines = angles.cos()[:, None, None]
    sines = angles.sin()[:, None, None]
    # Multiplying by this matrix turns each pair of channels (a, b) into (-b, a), exactly.
    pair_turn = torch.tensor([[0.0, 1], [-1, 0]])
    quarter_turn = torch.block_diag(*[pair_turn] * (head_channels // 2)).to(device)

    def rotate(heads: Tensor) -> Tensor:
        turned = heads @ quarter_turn.to(heads.dtype)
        return (turned * sines).addcmul_(heads, cosines).to(heads.dtype)

    return rotate


def motion_shares(pixels: Tensor, sides: tuple[int, int, int]) -> Tensor:
    """Batch x tokens: each one's share of the change between its frames, beyond the median's.

    In a still window all tokens have equal shares.
    """
    frames, patch_px, _ = sides
    steps = pixels.float().unflatten(1, (-1, frames)).diff(dim=2).abs().sum(dim=2).mean(dim=2)
    change = functional.avg_pool2d(steps, patch_px).flatten(1)
    excess = (change - change.sort().values[:, change.shape[1] // 2, None]).relu() + 1e-6
    return excess / excess.sum(dim=1, keepdim=True)


class _Pooler:
    """Some more blocks, and then one learnt query that attends to all the tokens."""

    def __init__(self, weights: Checkpoint) -> None:
        self._heads = weights.config["num_attention_heads"]
        self._blocks = []
        for number in range(weights.config["num_pooler_layers"]):
            name = f"pooler.self_attention_layers.{number}"
            block = Block(
                weights.norm(f"{name}.layer_norm1"),
                weights.attention(f"{name}.self_attn", self._heads),
                weights.mlp(f"{name}.layer_norm2", f"{name}.mlp"),
            )
            self._blocks.append(block)
        name = "pooler.cross_attention_layer"
        self._token = weights["pooler.query_tokens"]
        self._query = weights.linear(f"{name}.cross_attn.q_proj")(self._token)
        self._norm = weights.norm(f"{name}.layer_norm1")
        self._keys_values = weights.linear(*(f"{name}.cross_attn.{part}_proj" for part in "kv"))
        self._mlp = weights.mlp(f"{name}.layer_norm2", f"{name}.mlp")

    def __call__(self, tokens: Tensor) -> Tensor:
        for block in self._blocks:
            tokens = block(tokens)
        projected = self._keys_values(self._norm(tokens)).unflatten(2, (2, self._heads, -1))
        queries = self._query.unflatten(2, (self._heads, -1)).expand(len(tokens), -1, -1, -1)
        pooled = self._token + attend(queries, *projected.unbind(2))
        return (pooled + self._mlp(pooled))[:, 0]


class VJepa:
    """Turns batch x frames x RGB x height x width into batch x twice the model's width.

    The first half is the pooler's output, or the mean token if there is no pooler. The second half
    is the mean of the moving tokens.
    """

    def __init__(self, weights: Checkpoint, frames: int, size_px: int) -> None:
        config = weights.config
        heads = config["num_attention_heads"]
        self._sides = (config["tubelet_size"], config["patch_size"], config["patch_size"])
        self._embed = weights.linear("encoder.embeddings.patch_embeddings.proj")
        self._blocks = []
        for number in range(config["num_hidden_layers"]):
            name = f"encoder.layer.{number}"
            inputs = (f"{name}.attention.{part}" for part in ("query", "key", "value"))
            block = Block(
                weights.norm(f"{name}.norm1"),
                Attention(heads, weights.linear(*inputs), weights.linear(f"{name}.attention.proj")),
                weights.mlp(f"{name}.norm2", f"{name}.mlp"),
            )
            self._blocks.append(block)
        self._norm = weights.norm("encoder.layernorm")
        self._pooler = _Pooler(weights) if "pooler.query_tokens" in weights else None
        side = size_px // config["patch_size"]
        grid = (frames // config["tubelet_size"], side, side)
        self._rotate = _rotation(grid, config["hidden_size"] // heads, weights.device)

    def __call__(self, pixels: Tensor) -> Tensor:
        tokens = self._embed(patches(pixels.transpose(1, 2), self._sides)).float()
        shares = motion_shares(pixels, self._sides)[:, :, None]
        read_layers = {round(depth * len(self._blocks)) for depth in MOVING_DEPTHS}
        moving = []
        for layer, block in enumerate(self._blocks, start=1):
            tokens = block(tokens, self._rotate)
            if layer in read_layers:
                moving.append((shares * functional.layer_norm(tokens, tokens.shape[2:])).sum(dim=1))
        tokens = self._norm(tokens)
        pooled = self._pooler(tokens) if self._pooler else tokens.mean(dim=1)
        return torch.cat([pooled, torch.stack(moving).mean(dim=0)], dim=1)
