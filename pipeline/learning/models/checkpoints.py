"""A model as one safetensors file that describes itself, and the authors' checkpoints."""

import json
import pickle
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save

from pipeline.config.params import Model
from pipeline.errors import UserError
from pipeline.learning.data.vocabulary import Vocabulary
from pipeline.learning.methods.action_changes import ActionChangesModel
from pipeline.learning.methods.regada import ReGaDaModel
from pipeline.learning.models.attention import VideoModel
from pipeline.learning.models.embedding import ActionModifiers
from pipeline.learning.models.probe import Probe
from pipeline.storage.files import write_bytes

FORMAT_VERSION = 1
MODEL_FILE = "model.safetensors"
_KINDS: dict[str, type[VideoModel]] = {
    model.kind: model for model in (ActionModifiers, ReGaDaModel, ActionChangesModel)
}


def save_model(model: VideoModel | Probe, path: Path) -> None:
    description = {
        "format_version": FORMAT_VERSION,
        "vocabulary": asdict(model.vocabulary),
        "streams": model.streams,
        "settings": None if isinstance(model, Probe) else model.settings.model_dump(),
        "kind": model.kind,
        "options": model.options,
    }
    # One key, since safetensors writes several in an order that varies from run to run.
    write_bytes(path, save(model.state_dict(), {"adverbs": json.dumps(description)}))


def load_model(path: Path) -> VideoModel | Probe:
    with safe_open(path, "pt") as file:
        description = json.loads((file.metadata() or {}).get("adverbs", "{}"))
    if (version := description.get("format_version")) != FORMAT_VERSION:
        raise UserError(
            f"{path} has model format {version}, not {FORMAT_VERSION}. "
            "If a later release wrote it, upgrade."
        )
    kind, options = description.get("kind", ActionModifiers.kind), description.get("options", {})
    known = Vocabulary(**description["vocabulary"]), description["streams"]
    model = (
        Probe(*known, **options)
        if kind == Probe.kind
        else _KINDS[kind](*known, Model(**description["settings"]), **options)
    )
    model.load_state_dict(load_file(path))
    return model


def load_authors_model(
    path: Path, vocabulary: Vocabulary, streams: dict[str, int]
) -> ActionModifiers:
    """From hazeld/PseudoAdverbs or hazeld/action-modifiers.

    Those files name no words. They hold actions by alphabet, adverbs as in antonyms.csv, and RGB
    channels before flow.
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
    found = actions, adverbs, heads * weights["key.weight"].shape[1]
    needed = len(vocabulary.actions), len(vocabulary.adverbs), sum(streams.values())
    if found != needed:
        raise UserError(
            f"{path} has (actions, adverbs, channels) = {found}, and the task has {needed}. "
            "Use the split and the streams that it was trained on."
        )
    settings = Model(width=width, heads=heads, dropout=0, inputs="raw")
    model = ActionModifiers(vocabulary, streams, settings)
    model.load_state_dict(model.state_dict() | weights)
    return model
