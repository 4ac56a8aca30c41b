"""The terms that a cue adds up: a video model's classes, an image model's prompts, or channels.

Each term is a linear function of a stream's row. Sizes: T terms, C channels of the stream.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open

from pipeline.features.arrays import FeatureArray, npy_bytes
from pipeline.features.backbones.hub import load_hub_model, quick_tokenizer, read_config
from pipeline.features.streams.base import Stream
from pipeline.storage import assets
from pipeline.storage.files import fingerprint, store, write_bytes

SETTING = "The model of a no-label rule"


def term_weights(stream: Stream, terms: Sequence[str]) -> FeatureArray:
    """T x (C + 1), with each term's bias last."""
    network = stream.identity["network"]
    if network == "motion":
        from pipeline.features.streams.motion import CHANNELS

        return np.eye(len(CHANNELS) + 1, dtype=np.float32)[[CHANNELS.index(t) for t in terms]]
    folder = assets.hub_model(stream.settings.model, SETTING)
    if network == "video_model":
        return _class_logits(folder, terms)
    # Loading the text model takes seconds, so its vectors are kept.
    file = store("prompts") / f"{fingerprint(stream.identity['files'], terms)}.npy"
    if not file.exists():
        write_bytes(file, npy_bytes(_prompt_cosines(folder, terms)))
    return np.load(file)


def _class_logits(folder: Path, classes: Sequence[str]) -> FeatureArray:
    """The rows of V-JEPA 2's classifier. It reads the pooler's output, the first half of a row."""
    names = read_config(folder)["id2label"]
    row_of = {name: int(row) for row, name in names.items()}
    with safe_open(folder / "model.safetensors", "numpy") as file:
        weights, biases = (file.get_tensor(f"classifier.{name}") for name in ("weight", "bias"))
    rows = np.column_stack([weights, np.zeros_like(weights), biases])
    return rows[[row_of[name] for name in classes]].astype(np.float32)


@torch.inference_mode()
def _prompt_cosines(folder: Path, prompts: Sequence[str]) -> FeatureArray:
    """SigLIP's unit text vectors. Its image vectors have length 1 too, so these give cosines."""
    model = load_hub_model(folder, SETTING).text_model
    # SigLIP reads the last position, and was trained with every text padded to the full length.
    length = model.config.max_position_embeddings
    tokenizer = quick_tokenizer(folder, length)
    tokenizer.enable_padding(pad_id=tokenizer.token_to_id("</s>"), length=length)
    tokens = torch.tensor([tokenizer.encode(prompt).ids for prompt in prompts])
    vectors = torch.nn.functional.normalize(model(input_ids=tokens).pooler_output)
    return np.pad(vectors.numpy(), ((0, 0), (0, 1)))
