"""The kinds of feature stream, and how the params choose them.

A built-in kind is one file here and one line in STREAMS. A user's own stream is one file in
their study: see docs/how-to/add-a-stream.md.
"""

from collections.abc import Mapping
from typing import Any

from pipeline.config.extensions import load_class
from pipeline.config.sections import Section, parse
from pipeline.errors import UserError, unknown
from pipeline.features.streams.base import Stream
from pipeline.features.streams.i3d import I3DFlow, I3DRgb
from pipeline.features.streams.image_model import ImageModel
from pipeline.features.streams.imported import Imported
from pipeline.features.streams.motion import Motion
from pipeline.features.streams.user_file import FileStream
from pipeline.features.streams.xclip import XClip

STREAMS: dict[str, type[Stream | Imported]] = {
    "i3d_rgb": I3DRgb,
    "i3d_flow": I3DFlow,
    "image_model": ImageModel,
    "imported": Imported,
    "motion": Motion,
    "xclip": XClip,
}
FILE_KIND = "file"  # What `checked_streams` calls a stream from a user's file.
SAMPLINGS = ("start", "whole")

StreamSettings = Mapping[str, Mapping[str, Any]]  # As under `streams` in the params.


def _check_stream(name: str, values: Mapping[str, Any], source: str) -> tuple[str, Any]:
    key = f"streams.{name}"
    if (sampling := str(values.get("sampling", "start"))) not in SAMPLINGS:
        raise unknown(f"{key}.sampling", sampling, SAMPLINGS)
    if "file" in values:
        if "kind" in values:
            raise UserError(f"{key} has both `file` and `kind`. Remove one of them.")
        kind = FILE_KIND
        stream_class = load_class(str(values["file"]), Stream, f"{key}.file")
        if not issubclass(stream_class.Settings, Section):
            raise UserError(f"{key}.file: Settings must be a subclass of Section.")
    else:
        kind = str(values.get("kind", name))
        if kind not in STREAMS:
            raise unknown(f"{key}.kind", kind, STREAMS)
        stream_class = STREAMS[kind]
    settings = {k: v for k, v in values.items() if k not in ("kind", "file", "sampling")}
    return kind, parse(stream_class.Settings, settings, source, "streams", name)


def checked_streams(
    streams: StreamSettings, source: str = "params.yaml"
) -> dict[str, tuple[str, Any]]:
    """The kind and the typed settings of each stream. Without `kind` or `file`, its name is used.

    This runs every file that the settings name. For a saved model's, use `reopen_streams`.
    """
    return {name: _check_stream(name, values, source) for name, values in streams.items()}


def open_streams(
    streams: StreamSettings, source: str = "params.yaml"
) -> dict[str, Stream | Imported]:
    """Checks all the settings as `checked_streams` does, and then makes each stream."""
    opened: dict[str, Stream | Imported] = {}
    for name, (kind, settings) in checked_streams(streams, source).items():
        key = f"streams.{name}"
        if kind == FILE_KIND:
            opened[name] = FileStream(settings, key, str(streams[name]["file"]))
        else:
            opened[name] = STREAMS[kind](settings, key)
        if isinstance(stream := opened[name], Stream):
            stream.samples_whole = streams[name].get("sampling") == "whole"
    return opened
