"""The streams of a zero-shot task, and the test classes that they saw in pretraining."""

from typing import Any

from pipeline.config.params import ZeroShot
from pipeline.datasets.actions.classes import read_classes, words_of
from pipeline.errors import UserError
from pipeline.features.streams import checked_streams
from pipeline.storage import assets

XCLIP_STREAM = "zero_shot_xclip"  # The stream of the method `xclip`, which has no training.
_TRAINED_ON_KINETICS = {"i3d_rgb": "I3D", "i3d_flow": "I3D", "xclip": "X-CLIP"}


def stream_settings(settings: ZeroShot) -> dict[str, dict[str, Any]]:
    """Returns the settings of every stream that the task's methods need."""
    streams = {}
    if isinstance(settings.streams, dict) and settings.methods != ["xclip"]:
        streams.update(settings.streams)
    if "xclip" in settings.methods:
        streams[XCLIP_STREAM] = {"kind": "xclip", "model": settings.xclip_model}
    return streams


def _word_set(name: str) -> frozenset[str]:
    """Ignores word order, so that "JavelinThrow" matches "throw javelin"."""
    return frozenset(words_of(name).split())


def overlap_note(settings: ZeroShot, test_classes: list[str]) -> str:
    """Returns a note on the test classes that the streams were pretrained on. It may be empty."""
    kinds = {kind for kind, _ in checked_streams(stream_settings(settings)).values()}
    networks = {network for kind, network in _TRAINED_ON_KINETICS.items() if kind in kinds}
    if settings.backbone_classes:
        backbone = "The backbone"
        classes_file = assets.existing(settings.backbone_classes, "backbone_classes")
    elif networks:
        backbone = f"{' and '.join(sorted(networks))}, pretrained on Kinetics-400,"
        try:
            classes_file = assets.fetch(assets.KINETICS_400_CLASSES, "", progress=False)
        except UserError:
            return (
                f"{backbone} may have seen test classes. The list of Kinetics classes could not be "
                "downloaded. Set backbone_classes to a copy of it to find out which."
            )
    elif "image_model" in kinds:
        return "The image model was pretrained on pictures that may show the test classes."
    else:
        return ""
    pretrained = set(map(_word_set, read_classes(classes_file)))
    if seen := [name for name in test_classes if _word_set(name) in pretrained]:
        return (
            f"{backbone} has seen {len(seen)} of the {len(test_classes)} test classes, so scores "
            f"that depend on it are not zero-shot: {', '.join(seen)}."
        )
    return f"{backbone} has seen no test class under the same name, but may have under another."
