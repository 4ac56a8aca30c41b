"""The streams of a zero-shot task, and what they saw before it."""

from typing import Any

from pipeline.config.params import ZeroShot
from pipeline.datasets.actions.classes import read_classes, words_of
from pipeline.errors import UserError
from pipeline.features.streams import checked_streams
from pipeline.storage import assets

XCLIP = "zero_shot_xclip"  # The stream of the method that has no training.
_TRAINED_ON_KINETICS = {"i3d_rgb": "I3D", "i3d_flow": "I3D", "xclip": "X-CLIP"}


def stream_settings(settings: ZeroShot) -> dict[str, dict[str, Any]]:
    """All that have to be extracted."""
    own = (
        {}
        if isinstance(settings.streams, str) or settings.methods == ["xclip"]
        else settings.streams
    )
    xclip = {XCLIP: {"kind": "xclip", "model": settings.xclip_model}}
    return own | (xclip if "xclip" in settings.methods else {})


def _bag(name: str) -> frozenset[str]:
    """So that "Biking" is not "biking through snow", but "JavelinThrow" is "throw javelin"."""
    return frozenset(words_of(name).split())


def overlap_note(settings: ZeroShot, test_classes: list[str]) -> str:
    kinds = {kind for kind, _ in checked_streams(stream_settings(settings)).values()}
    networks = " and ".join(sorted({_TRAINED_ON_KINETICS.get(kind, "") for kind in kinds} - {""}))
    if settings.backbone_classes:
        source, path = (
            "The backbone",
            assets.existing(settings.backbone_classes, "backbone_classes"),
        )
    elif networks:
        source = f"{networks}, pretrained on Kinetics-400,"
        try:
            path = assets.fetch(assets.KINETICS_400_CLASSES, "", progress=False)
        except UserError:
            return (
                f"{source} may have seen test classes. That list could not be downloaded: set "
                "backbone_classes to a copy, to have them named."
            )
    elif "image_model" in kinds:
        return "The image model was pretrained on pictures that may show the test classes."
    else:
        return ""
    pretrained = set(map(_bag, read_classes(path)))
    if seen := [name for name in test_classes if _bag(name) in pretrained]:
        return (
            f"{source} has seen {len(seen)} of the {len(test_classes)} test classes, so scores "
            f"that rest on it are not zero-shot: {', '.join(seen)}."
        )
    return f"{source} has seen no test class under the same name, but may have under another."
