"""Saves and loads models as safetensors files, and reads the authors' checkpoints."""

import pickle
from pathlib import Path

import torch
from safetensors.torch import load_file, save

from pipeline.config.extensions import load_class, trusted_file
from pipeline.config.params import Model
from pipeline.errors import UserError, unknown
from pipeline.learning.data.vocabulary import Vocabulary
from pipeline.learning.methods import METHODS
from pipeline.learning.methods.base import Method
from pipeline.learning.models.base import AdverbModel
from pipeline.learning.models.descriptions import MethodFile, WeightsDescription
from pipeline.learning.models.embedding import ActionModifiers
from pipeline.storage.files import write_bytes


def save_model(model: AdverbModel, path: Path, method_file: MethodFile | None = None) -> None:
    description = WeightsDescription(
        vocabulary=model.vocabulary,
        streams=model.streams,
        settings=model.settings,
        kind=model.kind,
        options=model.options,
        method_file=method_file,
    )
    weights = {name: tensor.contiguous() for name, tensor in model.state_dict().items()}
    write_bytes(path, save(weights, description.header()))


def rebuild_model(model_class: type[AdverbModel], path: Path) -> AdverbModel:
    description = WeightsDescription.read_header(path)
    options = description.options
    if description.settings:
        options = options | {"settings": description.settings}
    model = model_class(description.vocabulary, description.streams, **options)
    model.load_state_dict(load_file(path))
    return model


def load_model(path: Path) -> AdverbModel:
    """The code of a user's method comes only from a file that the user has named."""
    description = WeightsDescription.read_header(path)
    if file := description.method_file:
        method = load_class(trusted_file(file.name, file.sha256, path.parent), Method, str(path))
        return rebuild_model(method.model_class, path)
    classes = {method.model_class.kind: method.model_class for method in METHODS.values()}
    if description.kind not in classes:
        raise unknown(f"The kind of model in {path}", description.kind, classes)
    return rebuild_model(classes[description.kind], path)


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
