"""Import these from pipeline.video.folder."""

from pipeline.video.folder import frames_in

__all__ = ["frames_in"]
