"""DINOv2 (Oquab et al., 2024)."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from pipeline.features.backbones.transformer import Attention, Block, Checkpoint, patches


class DinoV2:
    """Turns batch x RGB x height x width into the last layer's tokens, with the class's first."""

    def __init__(self, weights: Checkpoint, size_px: int) -> None:
        config = weights.config
        self._patch_px = config["patch_size"]
        self._embed = weights.linear("embeddings.patch_embeddings.projection")
        positions = weights["embeddings.position_embeddings"]
        self._class_token = weights["embeddings.cls_token"] + positions[:, :1]
        trained_side = math.isqrt(positions.shape[1] - 1)
        grid = positions[:, 1:].unflatten(1, (trained_side, trained_side)).movedim(-1, 1)
        grid = functional.interpolate(grid, size_px // self._patch_px, mode="bicubic")
        self._positions = grid.flatten(2).transpose(1, 2)
        self._blocks = []
        for number in range(config["num_hidden_layers"]):
            name = f"encoder.layer.{number}"
            inputs = (f"{name}.attention.attention.{part}" for part in ("query", "key", "value"))
            first_scale, second_scale = (weights[f"{name}.layer_scale{n}.lambda1"] for n in (1, 2))
            attention = Attention(
                config["num_attention_heads"],
                weights.linear(*inputs),
                weights.linear(f"{name}.attention.output.dense", scale=first_scale),
            )
            mlp = weights.mlp(f"{name}.norm2", f"{name}.mlp", second_scale)
            self._blocks.append(Block(weights.norm(f"{name}.norm1"), attention, mlp))
        self._norm = weights.norm("layernorm")

    def __call__(self, pixels: Tensor) -> Tensor:
        tokens = self._embed(patches(pixels, [self._patch_px] * 2)) + self._positions
        tokens = torch.cat([self._class_token.expand(len(tokens), -1, -1), tokens], dim=1)
        for block in self._blocks:
            tokens = block(tokens)
        return self._norm(tokens)
