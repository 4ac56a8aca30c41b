"""Moved to pipeline.learning.checkpoints and pipeline.learning.models.descriptions."""

from pipeline.learning.checkpoints import load_model
from pipeline.learning.models.descriptions import MODEL_FILE

__all__ = ["MODEL_FILE", "load_model"]
