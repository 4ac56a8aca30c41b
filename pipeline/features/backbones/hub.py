"""Loads transformers models from a folder. Code that comes with a model is never run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer

from pipeline.compute.overrides import overridden
from pipeline.errors import UserError


@contextmanager
def _quiet_transformers() -> Iterator[Any]:
    """Yields the transformers module, with its warnings and progress bars off for the block."""
    import transformers  # It takes seconds to import.

    logging: Any = transformers.logging

    def show_bars(is_shown: bool) -> None:
        if is_shown:
            logging.enable_progress_bar()
        else:
            logging.disable_progress_bar()

    with (
        overridden("transformers log", logging.get_verbosity, logging.set_verbosity, logging.ERROR),
        overridden("transformers bars", logging.is_progress_bar_enabled, show_bars, False),
    ):
        yield transformers


def load_hub_model(folder: Path, setting: str, needs_pooler: bool = False) -> Any:
    """Refuses a model with missing weights, which transformers would fill with random ones."""
    try:
        with _quiet_transformers() as transformers:
            model, loading = transformers.AutoModel.from_pretrained(
                folder, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
            )
    except (OSError, ValueError) as error:
        raise UserError(f"{setting}: transformers cannot load {folder}: {error}") from error
    # Classifiers are often saved without a pooler, which most streams do not read.
    missing = sorted(key for key in loading["missing_keys"] if needs_pooler or "pooler" not in key)
    if missing:
        raise UserError(f"{setting}: the weights lack {missing[0]}. Choose a complete model.")
    return model.eval()


def load_tokenizer(folder: Path) -> Any:
    with _quiet_transformers() as transformers:
        return transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


def quick_tokenizer(folder: Path, most_tokens: int) -> Tokenizer:
    """The same tokens as `load_tokenizer` gives, with no padding. It seldom needs transformers."""
    if (file := folder / "tokenizer.json").exists():
        tokenizer = Tokenizer.from_file(str(file))
    else:
        tokenizer = load_tokenizer(folder).backend_tokenizer
    tokenizer.no_padding()
    limit = read_config(folder, "tokenizer_config.json").get("model_max_length", most_tokens)
    tokenizer.enable_truncation(int(min(limit, most_tokens)))
    return tokenizer


def read_config(folder: Path, name: str = "config.json") -> dict[str, Any]:
    """One of a model's JSON files. It is empty if the model has no such file."""
    return json.loads((folder / name).read_bytes()) if (folder / name).exists() else {}
