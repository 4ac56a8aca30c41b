"""YouTube's ids and addresses."""

import polars as pl

ID = r"[A-Za-z0-9_-]{11}"
WATCH = "https://www.youtube.com/watch?v="
HOST = r"^(?i:(?:https?://)?(?:[a-z]+\.)?(?:youtube(?:-nocookie)?\.com|youtu\.be))/"


def id_in(url: pl.Expr) -> pl.Expr:
    """The id in any form of a video's address, and otherwise null."""
    return url.str.extract(
        rf"{HOST}(?:watch\?(?:.*&)?v=|embed/|shorts/|live/|v/)?({ID})(?:[?&#/]|$)"
    )
