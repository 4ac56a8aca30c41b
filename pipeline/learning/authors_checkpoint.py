"""Reads the checkpoints that the paper's own code writes."""

import pickle
from pathlib import Path

import torch

from pipeline.config.params import Model
from pipeline.errors import UserError
from pipeline.learning.data.vocabulary import Vocabulary
from pipeline.learning.models.embedding import ActionModifiers


def load_authors_model(
    path: Path, vocabulary: Vocabulary, streams: dict[str, int]
) -> ActionModifiers:
    """Reads a checkpoint from hazeld/PseudoAdverbs or hazeld/action-modifiers.

    Those files hold no names. Their actions are in alphabetical order, their adverbs are in the
    order of antonyms.csv, and RGB channels come before flow.
    """
    layers = {"query": "q_linear", "key": "k_linear", "value": "v_linear", "output": "out"}
    try:
        theirs = torch.load(path, map_location="cpu", weights_only=True)["net"]
        weights = {
            f"{ours}.{part}": theirs[f"video_embedder.{name}.{part}"]
            for ours, name in layers.items()
            for part in ("weight", "bias")
        }
        adverbs = sum(key.startswith("action_modifiers.") for key in theirs)
        weights["modifiers"] = torch.stack(
            [theirs[f"action_modifiers.{n}"] for n in range(adverbs)]
        )
        weights["action_vectors"] = theirs["action_embedder.weight"]
    except (KeyError, RuntimeError, OSError, EOFError, pickle.UnpicklingError) as error:
        raise UserError(f"{path} is not a checkpoint of the authors' attention model.") from error

    actions, width = weights["action_vectors"].shape
    heads = width // len(weights["query.bias"])
    sizes = (actions, adverbs, heads * weights["key.weight"].shape[1])
    needed = (len(vocabulary.actions), len(vocabulary.adverbs), sum(streams.values()))
    if sizes != needed:
        raise UserError(
            f"{path} has (actions, adverbs, channels) = {sizes}, and the task has {needed}. "
            "Use the split and the streams that it was trained on."
        )
    settings = Model(width=width, heads=heads, dropout=0, inputs="raw")
    model = ActionModifiers(vocabulary, streams, settings)
    model.load_state_dict(model.state_dict() | weights)
    return model
