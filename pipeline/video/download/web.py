"""One video from the web through yt-dlp, and what its failures mean."""

import io
import os
import re
import sys
import time
import warnings
from collections.abc import Sequence
from contextlib import redirect_stderr
from functools import cache
from http.cookiejar import Cookie
from pathlib import Path
from typing import Any

from tqdm import tqdm

from pipeline.config.params import Download
from pipeline.errors import UserError
from pipeline.video.faults import BadClipError

# yt-dlp is imported where it is used: a study with its clips in a folder never needs it.

SLOWEST_BYTES_PER_SECOND = 2000  # A trickle below this is a stall.
# yt-dlp raises one type for all of these, so only its words tell them apart. The order matters:
# a rate limit can also call the video unavailable.
_SYMPTOMS = {
    "refused": (
        "try again later",
        "rate-limited",
        "not a bot",
        "captcha",
        "http error 429",
        "ip is likely being blocked",
        "this content isn't available",
    ),
    "restricted": (
        *("in your country", "geo restrict", "from your location", "confirm your age"),
        *("age-restricted", "members-only", "channel's members", "http error 401", "drm protected"),
        *("requires payment", "premium members", "music premium", "join this channel"),
    ),
    "gone": (
        *("private video", "video is private", "has been removed", "has been terminated"),
        # A 404 later on is a fragment or a signed address that has lapsed, not the video.
        *("no longer available", "webpage: http error 404", "webpage: http error 410"),
    ),
    "bad_address": ("unsupported url", "is not a valid url"),
    "downloader_fault": ("please report this issue", "requested format is not available"),
}


def classify_failure(message: str) -> str:
    words = message.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    for reason, symptoms in _SYMPTOMS.items():
        if any(symptom in words for symptom in symptoms):
            return reason
    return "try_again"


def load_cookies() -> list[Cookie]:
    """Into memory alone: yt-dlp would rewrite a file, and a copy could outlive a kill."""
    if not (path := os.environ.get("ADVERBS_COOKIES")):
        return []
    from yt_dlp.cookies import YoutubeDLCookieJar

    jar = YoutubeDLCookieJar(Path(path).expanduser())
    advice = "Export it again in the Netscape format, or correct ADVERBS_COOKIES."
    # Its warnings and errors quote the faulty line, secret and all.
    with redirect_stderr(io.StringIO()) as complaints, warnings.catch_warnings(action="ignore"):
        try:
            jar.load()
        except (OSError, ValueError):
            raise UserError(f"{path} is missing, or is no cookies file. {advice}") from None
    if complaints.getvalue():
        raise UserError(f"{path} has a line that is no cookie. {advice}")
    return list(jar)


@cache
def _warn_once(message: str) -> None:
    tqdm.write(f"yt-dlp warns: {message}", sys.stderr)


class _Logger:
    """For yt-dlp. Its errors reach the status table, by way of its exceptions."""

    def debug(self, message: str) -> None:
        pass

    error = debug

    def warning(self, message: str) -> None:
        """Expired cookies and a missing JavaScript runtime show only here."""
        if "generic information extractor" not in message:  # Every plain address gets that one.
            _warn_once(re.sub(r"^\[[\w:]+\] (?:[\w-]+: )?", "", message))  # Without the video's id.


def _options(folder: Path, settings: Download) -> dict[str, Any]:
    from yt_dlp.utils import match_filter_func

    checked_at: float | None = None
    checked_bytes = 0

    def refuse_trickle(progress: dict[str, Any]) -> None:
        nonlocal checked_at, checked_bytes
        now, received = time.monotonic(), progress.get("downloaded_bytes", 0)
        if checked_at is None:  # Finding the video's address was no part of the transfer.
            checked_at, checked_bytes = now, received
        elif progress["status"] == "downloading" and now - checked_at > 4 * settings.stall_seconds:
            if 0 <= received - checked_bytes < SLOWEST_BYTES_PER_SECOND * (now - checked_at):
                raise BadClipError("try_again", "the transfer slowed to a trickle")
            checked_at, checked_bytes = now, received

    def back_off(n: int) -> float:
        return min(2**n, settings.pause_seconds)

    return {
        "paths": {"home": str(folder)},
        "outtmpl": "source.%(ext)s",
        # The smallest picture that reaches 256 px. With no sound to merge, ffmpeg is not needed.
        # YouTube's -sr formats are enlarged by a network, which invents detail.
        "format": "bv[format_id!*=-sr]/b[format_id!*=-sr]",
        "format_sort": ["+res:256", "vcodec:h264"],
        "fixup": "never",
        "noplaylist": True,
        "extract_flat": "in_playlist",
        "playlist_items": "0",
        "match_filter": match_filter_func("!is_live"),  # It would never end.
        "socket_timeout": settings.stall_seconds,
        "progress_hooks": [refuse_trickle],
        "sleep_interval_requests": min(settings.pause_seconds, 0.75),
        "retries": settings.retries,
        "fragment_retries": settings.retries,
        "retry_sleep_functions": {"http": back_off, "fragment": back_off},
        "skip_unavailable_fragments": False,
        "logger": _Logger(),
        "noprogress": True,
    }


def download_video(url: str, folder: Path, settings: Download, cookies: Sequence[Cookie]) -> Path:
    import yt_dlp

    if not url.lower().startswith(("http://", "https://")):
        raise BadClipError("bad_address", f"{url} is not a web address")
    try:
        with yt_dlp.YoutubeDL(_options(folder, settings)) as downloader:
            for cookie in cookies:
                downloader.cookiejar.set_cookie(cookie)
            info = downloader.extract_info(url)
    except yt_dlp.utils.DownloadError as error:
        message = yt_dlp.utils.remove_terminal_sequences(str(error)).removeprefix("ERROR: ")
        if "no space left on device" in message.lower():
            raise UserError(
                f"{folder} is on a full disk. Free some room, or set TMPDIR."
            ) from error
        # The start of the message names the video, in words that may look like a symptom.
        words = message.replace(url, "").partition(": ")[2] if message[0] == "[" else message
        raise BadClipError(classify_failure(words), " ".join(message.split())) from error
    files = [entry.get("filepath") for entry in (info or {}).get("requested_downloads", [])]
    if len(files) != 1 or not files[0]:
        raise BadClipError("bad_address", f"{url} is not a single, finished video")
    return Path(files[0])
