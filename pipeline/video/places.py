"""Import these from pipeline.video.clips."""

from pipeline.video.clips import clip_key, file_of, source_of

__all__ = ["clip_key", "file_of", "source_of"]
