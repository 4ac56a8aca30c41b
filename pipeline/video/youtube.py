"""Finds YouTube's video ids in addresses and file names."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # Decoder processes import this module, and must not load pandas.
    import pandas as pd

ID = r"[A-Za-z0-9_-]{11}"
WATCH = "https://www.youtube.com/watch?v="
HOST = r"^(?i:(?:https?://)?(?:[a-z]+\.)?(?:youtube(?:-nocookie)?\.com|youtu\.be))/"


def id_in(urls: "pd.Series") -> "pd.Series":
    """The video id in each address. It is missing where the address is not of a YouTube video."""
    pattern = rf"{HOST}(?:watch\?(?:.*&)?v=|embed/|shorts/|live/|v/)?(?P<id>{ID})(?:[?&#/]|$)"
    # For this type pandas searches with Arrow, and not row by row.
    in_arrow = urls.astype("str").astype("large_string[pyarrow]")
    return in_arrow.str.extract(pattern, expand=False).astype("str").rename(urls.name)


def _looks_random(name: str) -> bool:
    has_both_cases = name not in (name.lower(), name.upper())
    is_words = re.fullmatch(r"(?=[A-Z]?[a-z]{3})(?:[A-Z]?[a-z]{2,}+[_-]?)+(?:[A-Z]?\d+)?", name)
    return has_both_cases and not is_words


def looks_like_id(name: str) -> bool:
    """Tells video ids from names such as patient_007. It rejects under 1 real id in 100."""
    # An id encodes 64 bits, which leaves only these choices for its last character.
    return bool(re.fullmatch(r"[A-Za-z0-9_-]{10}[AEIMQUYcgkosw048]", name)) and _looks_random(name)


def id_in_title(stem: str) -> str | None:
    """The id in a file name of the form `Title [ID]`, which is how yt-dlp names its files."""
    match = re.search(rf"\[({ID})\]$", stem)
    return match[1] if match else None


def id_in_file_name(stem: str) -> str | None:
    """The id in a name of the form ID, v_ID, ID_000010_000020 or `Title [ID]`.

    It serves only to group clips. It is never requested from the web, as the name may be private.
    """
    match = re.match(rf"(?:v_)?({ID})(?:_\d+_\d+)?$", stem)
    name = match[1] if match else id_in_title(stem)
    return name if name and _looks_random(name) else None
