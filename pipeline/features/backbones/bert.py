"""BERT (Devlin et al., 2019), which most sentence encoders are."""

from torch import Tensor

from pipeline.features.backbones.transformer import Attention, Checkpoint, is_plain


class _Block:
    """Unlike `transformer.Block`, it has each layer norm after its residual connection."""

    def __init__(self, weights: Checkpoint, name: str) -> None:
        inputs = (f"{name}.attention.self.{part}" for part in ("query", "key", "value"))
        self._attention = Attention(
            weights.config["num_attention_heads"],
            weights.linear(*inputs),
            weights.linear(f"{name}.attention.output.dense"),
        )
        self._first_norm = weights.norm(f"{name}.attention.output.LayerNorm")
        self._widen = weights.linear(f"{name}.intermediate.dense", then_gelu=True)
        self._narrow = weights.linear(f"{name}.output.dense")
        self._second_norm = weights.norm(f"{name}.output.LayerNorm")

    def __call__(self, tokens: Tensor) -> Tensor:
        tokens = self._first_norm(tokens + self._attention(tokens))
        return self._second_norm(tokens + self._narrow(self._widen(tokens)))


class Bert:
    """Turns texts x token ids, with no padding, into the last layer's tokens."""

    def __init__(self, weights: Checkpoint) -> None:
        self._words = weights["embeddings.word_embeddings.weight"]
        self._first_sentence = weights["embeddings.token_type_embeddings.weight"][0]
        self._positions = weights["embeddings.position_embeddings.weight"]
        self._norm = weights.norm("embeddings.LayerNorm")
        layers = range(weights.config["num_hidden_layers"])
        self._blocks = [_Block(weights, f"encoder.layer.{number}") for number in layers]

    @staticmethod
    def can_read(weights: Checkpoint) -> bool:
        """Some older checkpoints give their layer norms other names."""
        config = weights.config
        is_bert = config["model_type"] == "bert" and not config.get("is_decoder")
        has_positions = config.get("position_embedding_type", "absolute") == "absolute"
        has_usual_norms = "layer_norm_eps" in config and "embeddings.LayerNorm.weight" in weights
        return is_bert and has_positions and has_usual_norms and is_plain(config)

    def __call__(self, ids: Tensor) -> Tensor:
        words = self._words[ids] + self._first_sentence
        tokens = self._norm(words + self._positions[: ids.shape[1]])
        for block in self._blocks:
            tokens = block(tokens)
        return tokens
