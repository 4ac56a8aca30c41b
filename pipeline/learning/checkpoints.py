"""A model as one safetensors file that describes itself."""

import json
from dataclasses import asdict
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import load_file, save_file

from pipeline.errors import UserError
from pipeline.files import atomic
from pipeline.learning.embedding import ActionModifiers
from pipeline.learning.vocabulary import Vocabulary
from pipeline.params import Model

FORMAT_VERSION = 1


def save_model(model: ActionModifiers, path: Path) -> None:
    description = {
        "format_version": FORMAT_VERSION,
        "vocabulary": asdict(model.vocabulary),
        "streams": model.streams,
        "settings": model.settings.model_dump(),
    }
    with atomic(path) as partial:
        # One key, since safetensors writes several in an order that varies from run to run.
        save_file(model.state_dict(), partial, {"adverbs": json.dumps(description)})


def load_model(path: Path) -> ActionModifiers:
    with safe_open(path, "pt") as file:
        description = json.loads((file.metadata() or {}).get("adverbs", "{}"))
    if (version := description.get("format_version")) != FORMAT_VERSION:
        raise UserError(
            f"{path} has model format {version}, not {FORMAT_VERSION}. "
            "If a later release wrote it, upgrade."
        )
    model = ActionModifiers(
        Vocabulary(**description["vocabulary"]),
        description["streams"],
        Model(**description["settings"]),
    )
    model.load_state_dict(load_file(path))
    return model
