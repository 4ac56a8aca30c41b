"""Moved to pipeline.learning.models.descriptions."""

from pipeline.learning.models.descriptions import SavedDescription as Description
from pipeline.paths import SAVED_MODEL_DIR as SAVED_MODEL

__all__ = ["SAVED_MODEL", "Description"]
