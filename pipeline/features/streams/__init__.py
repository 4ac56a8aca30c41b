"""The kinds of feature stream. A new one is a file here and a line in the table."""

from typing import Any

from pipeline.config.sections import parse
from pipeline.errors import unknown
from pipeline.features.streams.base import Stream
from pipeline.features.streams.i3d import I3DFlow, I3DRgb
from pipeline.features.streams.image_model import ImageModel
from pipeline.features.streams.imported import Imported
from pipeline.features.streams.motion import Motion
from pipeline.features.streams.xclip import XClip

STREAMS: dict[str, type[Stream | Imported]] = {
    "i3d_rgb": I3DRgb,
    "i3d_flow": I3DFlow,
    "image_model": ImageModel,
    "imported": Imported,
    "motion": Motion,
    "xclip": XClip,
}
SAMPLINGS = ("start", "whole")


def checked_streams(
    streams: dict[str, dict[str, Any]], source: str = "params.yaml"
) -> dict[str, tuple[str, Any]]:
    """The kind and settings of each. A stream's kind is its name, unless it says otherwise."""
    checked = {}
    for name, values in streams.items():
        own = dict(values)
        kind = str(own.pop("kind", name))
        if (sampling := str(own.pop("sampling", "start"))) not in SAMPLINGS:
            raise unknown(f"streams.{name}.sampling", sampling, SAMPLINGS)
        if kind not in STREAMS:
            raise unknown(f"streams.{name}.kind", kind, STREAMS)
        checked[name] = kind, parse(STREAMS[kind].Settings, own, source, "streams", name)
    return checked


def open_streams(
    streams: dict[str, dict[str, Any]], source: str = "params.yaml"
) -> dict[str, Stream | Imported]:
    checked = checked_streams(streams, source).items()
    opened = {name: STREAMS[kind](own, f"streams.{name}") for name, (kind, own) in checked}
    for name, stream in opened.items():
        if isinstance(stream, Stream):
            stream.samples_whole = streams[name].get("sampling") == "whole"
    return opened
