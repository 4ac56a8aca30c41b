"""Downloads one video with yt-dlp, and tells its failures apart.

yt-dlp is imported where it is used, since a study with all its clips in a folder never needs it.
"""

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
from pipeline.errors import BadClipError, UserError

MIN_BYTES_PER_SECOND = 2000  # A slower transfer counts as stalled.
# yt-dlp raises one type of error for all of these, so only its message tells them apart.
# The order matters, since a rate limit can also call the video unavailable.
_PHRASES_OF_REASON = {
    "refused": (
        "try again later", "rate-limited", "not a bot", "captcha", "http error 429",
        "ip is likely being blocked", "this content isn't available",
    ),
    "restricted": (
        "in your country", "geo restrict", "from your location", "confirm your age",
        "age-restricted", "members-only", "channel's members", "http error 401", "drm protected",
        "requires payment", "premium members", "music premium", "join this channel",
    ),
    "gone": (
        "private video", "video is private", "has been removed", "has been terminated",
        # Only the web page counts. Any other 404 is a missing fragment or an expired address.
        "no longer available", "webpage: http error 404", "webpage: http error 410",
    ),
    "bad_address": ("unsupported url", "is not a valid url"),
    "downloader_fault": ("please report this issue", "requested format is not available"),
}  # fmt: skip
# YouTube's plain "unavailable" seldom ends soon, and yt-dlp gives up only after its own retries.
_NO_RETRY_PHRASES = (
    "video unavailable",
    "video is unavailable",
    "video is not available",
    "giving up after",
)


def classify_failure(message: str) -> str:
    """The reason code for one of yt-dlp's error messages."""
    message = message.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    for reason, phrases in _PHRASES_OF_REASON.items():
        if any(phrase in message for phrase in phrases):
            return reason
    return "try_again"


def is_worth_retrying(failure: BadClipError | None) -> bool:
    """Whether to ask for the video again in the same run."""
    if failure is None or failure.reason != "try_again":
        return False
    return not any(phrase in str(failure).lower() for phrase in _NO_RETRY_PHRASES)


def load_cookies() -> list[Cookie]:
    """Reads the file that ADVERBS_COOKIES names into memory.

    Given the file itself, yt-dlp would rewrite it. A copy on disk could be left behind by a kill.
    """
    if not (path := os.environ.get("ADVERBS_COOKIES")):
        return []
    from yt_dlp.cookies import YoutubeDLCookieJar

    jar = YoutubeDLCookieJar(Path(path).expanduser())
    advice = "Export it again in the Netscape format, or correct ADVERBS_COOKIES."
    # Hide yt-dlp's warnings and errors, which would quote a faulty line with its secret.
    with redirect_stderr(io.StringIO()) as complaints, warnings.catch_warnings(action="ignore"):
        try:
            jar.load()
        except (OSError, ValueError):
            raise UserError(f"{path} is missing, or is not a cookies file. {advice}") from None
    if complaints.getvalue():
        raise UserError(f"{path} has a line that is not a cookie. {advice}")
    return list(jar)


@cache
def _warn_once(message: str) -> None:
    tqdm.write(f"yt-dlp warns: {message}", sys.stderr)


class _Logger:
    """Shows only yt-dlp's warnings. Its errors reach the status table as exceptions."""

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

    def refuse_slow_transfer(progress: dict[str, Any]) -> None:
        nonlocal checked_at, checked_bytes
        now = time.monotonic()
        received = progress.get("downloaded_bytes", 0)
        if checked_at is None:  # Start here, as finding the video is not part of the transfer.
            checked_at, checked_bytes = now, received
        elif progress["status"] == "downloading" and now - checked_at > 4 * settings.stall_seconds:
            if 0 <= received - checked_bytes < MIN_BYTES_PER_SECOND * (now - checked_at):
                raise BadClipError("try_again", "the transfer became too slow")
            checked_at, checked_bytes = now, received

    def back_off(n: int) -> float:
        return min(2**n, settings.pause_seconds)

    return {
        "paths": {"home": str(folder)},
        "outtmpl": "source.%(ext)s",
        # Take the smallest picture of at least 256 px. Without sound, ffmpeg is not needed.
        # YouTube's -sr formats are enlarged by a neural network, which invents detail.
        "format": "bv[format_id!*=-sr]/b[format_id!*=-sr]",
        "format_sort": ["+res:256", "vcodec:h264"],
        "fixup": "never",
        "noplaylist": True,
        "extract_flat": "in_playlist",
        "playlist_items": "0",
        "match_filter": match_filter_func("!is_live"),  # A live stream would never end.
        "socket_timeout": settings.stall_seconds,
        "progress_hooks": [refuse_slow_transfer],
        "sleep_interval_requests": min(settings.pause_seconds, 0.75),
        "retries": settings.retries,
        "fragment_retries": settings.retries,
        "retry_sleep_functions": {"http": back_off, "fragment": back_off},
        "skip_unavailable_fragments": False,
        "logger": _Logger(),
        "noprogress": True,
    }


def download_video(url: str, folder: Path, settings: Download, cookies: Sequence[Cookie]) -> Path:
    """Downloads into `folder`, and returns the file."""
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
                f"{folder} is on a full disk. Free some space, or set TMPDIR."
            ) from error
        # The start of the message names the video, and that name could match a phrase.
        words = message.replace(url, "").partition(": ")[2] if message[0] == "[" else message
        raise BadClipError(classify_failure(words), " ".join(message.split())) from error
    files = [entry.get("filepath") for entry in (info or {}).get("requested_downloads", [])]
    if len(files) != 1 or not files[0]:
        raise BadClipError("bad_address", f"{url} is not a single, finished video")
    return Path(files[0])
