"""Clips through yt-dlp: each source video is fetched once, and its spans are cut from it."""

import json
import math
import os
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.files import fingerprint, store, write_json
from pipeline.params import Download
from pipeline.video.decode import BadClipError, Span, read_frames
from pipeline.video.encode import write_video

# yt-dlp raises one type for all of these, so only its words tell them apart. The order matters:
# a rate limit can also call the video unavailable.
_SYMPTOMS = {
    "blocked": ("try again later", "rate-limited", "not a bot", "captcha", "http error 429"),
    "restricted": ("in your country", "geo restrict", "confirm your age", "members-only"),
    "gone": ("private video", "has been removed", "has been terminated", "http error 404"),
}


def classify_failure(message: str) -> str:
    for reason, symptoms in _SYMPTOMS.items():
        if any(symptom in message.lower() for symptom in symptoms):
            return reason
    return "try_again"


class _Silence:
    """A logger for yt-dlp. Its errors reach the status table, by way of its exceptions."""

    def debug(self, message: str) -> None:
        pass

    warning = error = debug


@dataclass(frozen=True)
class Source:
    """A video on the web, and the place in the store where its clips are kept for good."""

    url: str

    @property
    def folder(self) -> Path:
        return store("downloads") / fingerprint(self.url)

    def clip_path(self, span: Span) -> Path:
        return self.folder / f"{span.start_seconds:.3f}-{span.end_seconds or math.inf:.3f}.mp4"

    def obtain(self, spans: list[Span], settings: Download) -> dict[Span, BadClipError]:
        """Stores the spans that are not there yet, and returns why any could not be had."""
        missing = [span for span in spans if not self.clip_path(span).exists()]
        if not missing:
            return {}
        tombstone = self.folder / "gone.json"
        if tombstone.exists():
            return dict.fromkeys(missing, BadClipError("gone", json.loads(tombstone.read_bytes())))
        failures = {}
        with tempfile.TemporaryDirectory(dir=store("downloads"), prefix=".partial-") as scratch:
            try:
                video = self._download(Path(scratch), settings)
            except BadClipError as error:
                if error.reason == "gone":
                    write_json(tombstone, str(error))
                return dict.fromkeys(missing, error)
            for span in missing:
                frames = read_frames(video, span)
                try:
                    timed = ((max(f.seconds, 0), f.end_seconds, f.image) for f in frames)
                    write_video(self.clip_path(span), timed)
                except BadClipError as error:
                    failures[span] = error
        return failures

    def _download(self, scratch: Path, settings: Download) -> Path:
        import yt_dlp  # A study with its clips in a folder never needs it.

        if not self.url.startswith(("http://", "https://")):
            raise BadClipError("bad_address", f"{self.url} is not a web address")
        time.sleep(settings.pause_seconds * settings.workers)
        try:
            with yt_dlp.YoutubeDL(_options(scratch, settings)) as downloader:
                info = downloader.extract_info(self.url)
        except yt_dlp.utils.DownloadError as error:
            message = yt_dlp.utils.remove_terminal_sequences(str(error)).removeprefix("ERROR: ")
            reason = classify_failure(message)
            if reason == "blocked":
                raise UserError(
                    f"The site is refusing this machine: {message}\nThe clips so far are kept. "
                    "Wait an hour and run again, raise download.pause_seconds, or set "
                    "ADVERBS_COOKIES to a cookies file."
                ) from error
            raise BadClipError(reason, message) from error
        if "requested_downloads" not in info:
            raise BadClipError("bad_address", f"{self.url} is not a single video")
        return Path(info["requested_downloads"][0]["filepath"])


def _options(scratch: Path, settings: Download) -> dict[str, Any]:
    options: dict[str, Any] = {
        "paths": {"home": str(scratch)},
        "outtmpl": "source.%(ext)s",
        # The smallest picture that reaches 256 px. With no sound to merge, ffmpeg is not needed.
        "format": "bv/b",
        "format_sort": ["+res:256", "vcodec:h264"],
        "noplaylist": True,
        "extract_flat": "in_playlist",
        "retries": settings.retries,
        "fragment_retries": settings.retries,
        "skip_unavailable_fragments": False,
        "logger": _Silence(),
        "noprogress": True,
    }
    if cookies := os.environ.get("ADVERBS_COOKIES"):
        if not Path(cookies).is_file():
            raise UserError(f"ADVERBS_COOKIES is '{cookies}', which is no file. Correct it.")
        # yt-dlp rewrites the file on closing, so each worker takes a copy.
        (scratch / "cookies.txt").write_bytes(Path(cookies).read_bytes())
        options["cookiefile"] = str(scratch / "cookies.txt")
    return options
