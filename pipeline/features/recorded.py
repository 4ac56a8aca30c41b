"""The record of its streams that a saved model keeps, and how to open those streams again."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.config.extensions import trusted_file
from pipeline.errors import UserError
from pipeline.features.identity import read_identity, refuse_other_features

if TYPE_CHECKING:
    from pipeline.features.views import View

ByStream = dict[str, dict[str, Any]]


def record_streams(streams: ByStream, features: Path) -> dict[str, Any]:
    """The settings ("streams") and "identities" of these streams, whose shards are in `features`.

    Only the name of a user's file is kept. Its checksum, in the identity, is what finds it again.
    """
    settings = {name: dict(values) for name, values in streams.items()}
    for values in settings.values():
        if "file" in values:
            values["file"] = Path(values["file"]).name
    identities = {name: read_identity(features / name) for name in streams}
    return {"streams": settings, "identities": identities}


def check_identity(
    model_folder: Path, name: str, recorded: Mapping[str, Any], offered: Mapping[str, Any]
) -> None:
    """Refuses features of the stream `name` that are not those that the model was trained on."""
    refuse_other_features(f"{model_folder} was trained on {name}", recorded, offered)


def reopen_streams(
    streams: ByStream, identities: ByStream, model_folder: Path
) -> dict[str, "View"]:
    """A view of each recorded stream, in the model's order and exactly as in training.

    A model may come from anyone, so the only Python files that run are those the user has named.
    """
    # These take seconds to import, and searching a study's own clips does not need them.
    from pipeline.features.streams import open_streams
    from pipeline.features.streams.imported import Imported
    from pipeline.features.views import View

    settings = {name: dict(values) for name, values in streams.items()}
    for name, values in settings.items():
        if "file" in values:
            sha256 = str(identities.get(name, {}).get("file_sha256"))
            values["file"] = trusted_file(str(values["file"]), sha256, model_folder)
        if identities.get(name, {}).get("network") == "motion":
            values["version"] = identities[name]["version"]  # The default may have moved on.
    views = {}
    for name, stream in open_streams(settings, f"model in {model_folder}").items():
        if isinstance(stream, Imported):
            raise UserError(
                f"{model_folder} was trained on imported {name} features, which it cannot "
                "extract from a video. It works only on the study's own clips."
            )
        views[name] = View(stream)
        recorded = identities.get(name, {})
        check_identity(model_folder, name, recorded, views[name].identity_like(recorded))
    return views
