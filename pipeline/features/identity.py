"""A stream's identity is all that decides its features: its settings, weights and versions."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pipeline.errors import UserError

IDENTITY_FILE = "stream.json"


def read_identity(folder: Path) -> dict[str, Any]:
    """The identity of the stream whose shards are in `folder`."""
    fields = json.loads((folder / IDENTITY_FILE).read_bytes())
    return {key: value for key, value in fields.items() if key != "format_version"}


def refuse_other_features(
    holder: str,
    held: Mapping[str, object],
    offered: Mapping[str, object],
    advice: str = "Use the same weights and release, or train it again.",
) -> None:
    """Raises an error that names the first difference between two identities."""
    if keys := [key for key in {**offered, **held} if held.get(key) != offered.get(key)]:
        raise UserError(
            f"{holder} features whose {keys[0]} is {held.get(keys[0])}, and these would have "
            f"{offered.get(keys[0])}. {advice}"
        )
