"""Import this from pipeline.video.decode."""

from pipeline.compute.isolation import close_idle
from pipeline.video.decode import isolated

__all__ = ["close_idle", "isolated"]
