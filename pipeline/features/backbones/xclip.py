"""X-CLIP (Ni et al., 2022), read straight from a transformers checkpoint.

Its two halves load separately, and without the seconds that importing transformers takes. A test
holds them to that package. Tokens are batch x positions x channels.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from pipeline.features.backbones.transformer import Block, Checkpoint, Layer, patches

ACTIVATIONS = ("quick_gelu", "gelu")
_QUICK_GELU_SCALE = 1.702

# A config.json may leave out any setting that has transformers' default.
_DEFAULTS = {"num_hidden_layers": 12, "hidden_act": "quick_gelu", "layer_norm_eps": 1e-5}
_TEXT_DEFAULTS = _DEFAULTS | {"num_attention_heads": 8, "max_position_embeddings": 77}
_VISION_DEFAULTS = _DEFAULTS | {
    "num_attention_heads": 12,
    "mit_num_hidden_layers": 1,
    "mit_num_attention_heads": 8,
    "image_size": 224,
    "patch_size": 32,
    "num_frames": 8,
}


def text_config(config: dict[str, Any]) -> dict[str, Any]:
    return _TEXT_DEFAULTS | config.get("text_config", {}) | {"model_type": "xclip"}


def vision_config(config: dict[str, Any]) -> dict[str, Any]:
    return _VISION_DEFAULTS | config.get("vision_config", {}) | {"model_type": "xclip"}


def _mlp(weights: Checkpoint, block: str) -> Layer:
    if weights.config["hidden_act"] == "gelu":
        return weights.mlp(f"{block}.layer_norm2", f"{block}.mlp")
    normalise = weights.norm(f"{block}.layer_norm2")
    # Quick GELU is x * sigmoid(1.702 x), which is silu(1.702 x) / 1.702.
    scale = torch.tensor([_QUICK_GELU_SCALE], device=weights.device)
    widen = weights.linear(f"{block}.mlp.fc1", scale=scale)
    narrow = weights.linear(f"{block}.mlp.fc2")

    def mlp(tokens: Tensor) -> Tensor:
        hidden = functional.silu(widen(normalise(tokens)), inplace=True)
        return narrow(hidden.div_(_QUICK_GELU_SCALE))

    return mlp


def _block(weights: Checkpoint, name: str, heads: int, is_causal: bool = False) -> Block:
    attention = weights.attention(f"{name}.self_attn", heads, is_causal)
    return Block(weights.norm(f"{name}.layer_norm1"), attention, _mlp(weights, name))


class _FrameBlock:
    """A block in which each frame also attends to a message from the clip's other frames."""

    def __init__(self, weights: Checkpoint, name: str) -> None:
        heads = weights.config["num_attention_heads"]
        self._frames = weights.config["num_frames"]
        self._message = weights.linear(f"{name}.message_fc")
        self._message_norm = weights.norm(f"{name}.message_ln")
        self._exchange = weights.attention(f"{name}.message_attn", heads)
        self._block = _block(weights, name, heads)

    def __call__(self, tokens: Tensor, positions_kept: int) -> Tensor:
        messages = self._message(tokens[:, 0]).float().unflatten(0, (-1, self._frames))
        messages = (messages + self._exchange(self._message_norm(messages))).flatten(0, 1)
        tokens = torch.cat([tokens, messages[:, None]], dim=1)
        return self._block(tokens, positions_kept=positions_kept)


class VideoEncoder:
    """Turns clips x frames x RGB x height x width into clips x channels."""

    def __init__(self, weights: Checkpoint) -> None:
        """The checkpoint has the `vision_config`."""
        config = weights.config
        self._patch_px = config["patch_size"]
        self._embed = weights.linear("vision_model.embeddings.patch_embedding", has_bias=False)
        positions = weights["vision_model.embeddings.position_embedding.weight"]
        self._class_token = weights["vision_model.embeddings.class_embedding"] + positions[:1]
        self._positions = positions[1:]
        self._first_norm = weights.norm("vision_model.pre_layernorm")
        self._frame_blocks = [
            _FrameBlock(weights, f"vision_model.encoder.layers.{number}")
            for number in range(config["num_hidden_layers"])
        ]
        self._last_norm = weights.norm("vision_model.post_layernorm")
        self._projection = weights["visual_projection.weight"]
        # The "multi-frame integration transformer" has one token for each frame.
        self._frame_positions = weights["mit.position_embedding"]
        self._clip_blocks = [
            _block(weights, f"mit.encoder.layers.{number}", config["mit_num_attention_heads"])
            for number in range(config["mit_num_hidden_layers"])
        ]

    def __call__(self, pixels: Tensor) -> Tensor:
        tokens = self._embed(patches(pixels.flatten(0, 1), [self._patch_px] * 2)) + self._positions
        tokens = torch.cat([self._class_token.expand(len(tokens), -1, -1), tokens], dim=1)
        tokens = self._first_norm(tokens)
        *earlier_blocks, last_block = self._frame_blocks
        for frame_block in earlier_blocks:
            tokens = frame_block(tokens, positions_kept=tokens.shape[1])
        class_tokens = last_block(tokens, positions_kept=1)[:, 0]
        frames = functional.linear(self._last_norm(class_tokens), self._projection)
        frames = frames.unflatten(0, pixels.shape[:2])
        tokens = frames + self._frame_positions
        for block in self._clip_blocks:
            tokens = block(tokens)
        return (tokens + frames).mean(dim=1)


class TextEncoder:
    """Turns texts x token ids into vectors whose product with a unit video vector is a logit."""

    def __init__(self, weights: Checkpoint) -> None:
        """The checkpoint has the `text_config`."""
        heads = weights.config["num_attention_heads"]
        self._words = weights["text_model.embeddings.token_embedding.weight"]
        self._positions = weights["text_model.embeddings.position_embedding.weight"]
        self._blocks = [
            _block(weights, f"text_model.encoder.layers.{number}", heads, is_causal=True)
            for number in range(weights.config["num_hidden_layers"])
        ]
        self._norm = weights.norm("text_model.final_layer_norm")
        self._projection = weights["text_projection.weight"]
        self._length = weights["logit_scale"].exp()

    def __call__(self, ids: Tensor) -> Tensor:
        """No token sees a later one, so any padding after the end of a text changes nothing."""
        tokens = self._words[ids] + self._positions[: ids.shape[1]]
        for block in self._blocks:
            tokens = block(tokens)
        ends = tokens[torch.arange(len(ids)), ids.argmax(dim=1)]  # The end has the highest id.
        vectors = functional.linear(self._norm(ends), self._projection)
        return functional.normalize(vectors) * self._length
