"""Loads a transformers model, and refuses one that would be partly random."""

from pathlib import Path
from typing import Any

import torch

from pipeline.errors import UserError


def load_hub_model(folder: Path, setting: str) -> Any:
    import transformers  # Takes seconds.

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model, loading = transformers.AutoModel.from_pretrained(
            folder, dtype=torch.float32, output_loading_info=True
        )
    except (OSError, ValueError) as error:
        raise UserError(f"{setting}: transformers cannot load {folder}: {error}") from error
    # Classifiers are often saved without a pooler, and we read the layer before it.
    if missing := sorted(key for key in loading["missing_keys"] if "pooler" not in key):
        raise UserError(f"{setting}: the weights lack {missing[0]}. Choose a complete model.")
    return model.eval()
