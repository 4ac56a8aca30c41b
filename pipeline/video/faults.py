"""Import these from pipeline.errors."""

from pipeline.errors import BadClipError

__all__ = ["BadClipError"]
