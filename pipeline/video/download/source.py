"""A video on the web, and the folder where its clips are kept for good."""

import json
import math
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from http.cookiejar import Cookie
from pathlib import Path

from pipeline.config.params import Download
from pipeline.errors import UserError
from pipeline.storage.files import fingerprint, write_json
from pipeline.video.decode import Span, check_whole, timed_images
from pipeline.video.download.archive import downloads_folder
from pipeline.video.download.web import download_video
from pipeline.video.encode import write_video
from pipeline.video.faults import BadClipError
from pipeline.video.isolation import isolated


def _checked(video: Path) -> Iterator[None]:
    check_whole(video)
    yield


@dataclass(frozen=True)
class Source:
    url: str
    spans: tuple[Span, ...]
    folder: Path

    @classmethod
    def of(cls, url: str, spans: Sequence[Span]) -> "Source":
        downloads_folder().mkdir(parents=True, exist_ok=True)
        return cls(url, tuple(spans), downloads_folder() / fingerprint(url))

    def clip_path(self, span: Span) -> Path:
        return self.folder / f"{span.start_seconds:.3f}-{span.end_seconds or math.inf:.3f}.mp4"

    def _too_short_path(self, span: Span) -> Path:
        return self.clip_path(span).with_suffix(".too_short.json")

    def lasting_failure(self, span: Span) -> BadClipError | None:
        """Why asking for this span again would be of no use."""
        marks = {"gone": self.folder / "gone.json", "too_short": self._too_short_path(span)}
        for reason, mark in marks.items():
            if mark.exists():
                return BadClipError(reason, json.loads(mark.read_bytes()))
        return None

    def lacks(self, span: Span) -> bool:
        return not self.clip_path(span).exists() and not self.lasting_failure(span)

    @property
    def last_tried(self) -> int:
        """In nanoseconds, and 0 for never."""
        return self.folder.stat().st_mtime_ns if self.folder.exists() else 0

    def fetch(self, settings: Download, cookies: Sequence[Cookie]) -> BadClipError | None:
        """Downloads the video once and cuts the spans that the store lacks, or says why not."""
        if not self.folder.parent.is_dir():
            raise UserError(
                f"{self.folder.parent} is not there. Set ADVERBS_DOWNLOADS to a shared folder."
            )
        self.folder.mkdir(exist_ok=True)
        self.folder.touch()
        with tempfile.TemporaryDirectory(prefix="adverbs-") as scratch:
            try:
                video = download_video(self.url, Path(scratch), settings, cookies)
            except BadClipError as error:
                if error.reason == "gone":
                    write_json(self.folder / "gone.json", str(error))
                return error
            try:
                list(isolated(_checked, video))
                failures = [self._cut(video, span) for span in self.spans if self.lacks(span)]
            except BadClipError as error:
                failures = [error]
        if damage := next(filter(None, failures), None):
            return BadClipError("try_again", f"the file that arrived is damaged: {damage}")
        return None

    def _cut(self, video: Path, span: Span) -> BadClipError | None:
        try:
            write_video(self.clip_path(span), isolated(timed_images, video, span))
        except BadClipError as error:
            if error.reason != "too_short":
                return error
            write_json(self._too_short_path(span), str(error))  # The file is whole, so this lasts.
        return None
