"""YouTube's ids and addresses."""

import re

import polars as pl

ID = r"[A-Za-z0-9_-]{11}"
WATCH = "https://www.youtube.com/watch?v="
HOST = r"^(?i:(?:https?://)?(?:[a-z]+\.)?(?:youtube(?:-nocookie)?\.com|youtu\.be))/"


def id_in(url: pl.Expr) -> pl.Expr:
    """The id in any form of a video's address, and otherwise null."""
    return url.str.extract(
        rf"{HOST}(?:watch\?(?:.*&)?v=|embed/|shorts/|live/|v/)?({ID})(?:[?&#/]|$)"
    )


def _looks_random(name: str) -> bool:
    has_both_cases = name not in (name.lower(), name.upper())
    is_words = re.fullmatch(r"(?=[A-Z]?[a-z]{3})(?:[A-Z]?[a-z]{2,}+[_-]?)+(?:[A-Z]?\d+)?", name)
    return has_both_cases and not is_words


def looks_like_id(name: str) -> bool:
    """Tells ids from names such as patient_007. It rejects under 1 real id in 100."""
    # An id spells 64 bits, which leaves only these choices for its last character.
    return bool(re.fullmatch(r"[A-Za-z0-9_-]{10}[AEIMQUYcgkosw048]", name)) and _looks_random(name)


def id_in_file_name(stem: str) -> str | None:
    """From ID, v_ID, ID_000010_000020 or Title [ID]. It groups clips, and is never requested."""
    found = re.search(rf"\[({ID})\]$|^(?:v_)?({ID})(?:_\d+_\d+)?$", stem)
    name = found and (found[1] or found[2])
    return name if name and _looks_random(name) else None
