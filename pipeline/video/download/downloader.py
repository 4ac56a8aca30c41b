"""Downloads many videos at a polite pace, with retries, and cuts their clips."""

import tempfile
import threading
import time
from collections.abc import Sequence
from http.cookiejar import Cookie
from pathlib import Path

import tenacity

from pipeline.compute import cluster
from pipeline.compute.threads import in_threads
from pipeline.config.params import Download
from pipeline.errors import BadClipError, UserError
from pipeline.video.decode import Span, call_isolated, check_whole, isolated, timed_images
from pipeline.video.download.archive import Source
from pipeline.video.download.web import download_video, is_worth_retrying, load_cookies
from pipeline.video.encode import write_video

PAUSES_AFTER_REFUSAL = 5  # This doubles with each further refusal in a row.
# So many videos in a row do not fail by accident: the network or yt-dlp is broken.
MAX_FAILURES_IN_A_ROW = 20
NOT_TRIED = BadClipError("not_tried", "the stage stopped first")


def fetch_clips(
    source: Source, settings: Download, cookies: Sequence[Cookie]
) -> BadClipError | None:
    """Downloads the video once and cuts the clips that are missing. Returns any failure."""
    if not source.folder.parent.is_dir():
        raise UserError(
            f"{source.folder.parent} is not there. Set ADVERBS_DOWNLOADS to a shared folder."
        )
    source.record_attempt()
    with tempfile.TemporaryDirectory(prefix="adverbs-") as scratch:
        try:
            video = download_video(source.url, Path(scratch), settings, cookies)
        except BadClipError as error:
            if error.reason == "gone":
                source.record_gone(error)
            return error
        try:
            call_isolated(check_whole, video)
            failures = [_cut(source, video, span) for span in source.spans if source.lacks(span)]
        except BadClipError as error:
            failures = [error]
    if damage := next(filter(None, failures), None):
        return BadClipError("try_again", f"the file that arrived is damaged: {damage}")
    return None


def _cut(source: Source, video: Path, span: Span) -> BadClipError | None:
    try:
        write_video(source.clip_path(span), isolated(timed_images, video, span))
    except BadClipError as error:
        if error.reason != "too_short":
            return error
        source.record_too_short(span, error)  # The file is whole, so another try would not help.
    return None


class Downloader:
    """Shares one pace among its workers, and stops them all when going on is of no use."""

    def __init__(self, settings: Download) -> None:
        self._settings = settings
        self._cookies = load_cookies()
        self._lock = threading.Lock()
        self._stop = threading.Event()
        self._next_start = time.monotonic()
        self._refusals_in_a_row = 0
        self._failures_in_a_row = 0
        self.why_stopped: str | None = None

    def fetch_all(self, sources: list[Source]) -> dict[str, BadClipError | None]:
        """Returns each address's failure, if it has one."""
        if sources:
            cluster.connect()
        # Start with those that have waited longest, so that every run makes progress.
        ordered = sorted(sources, key=lambda source: source.last_attempt_ns)
        workers = self._settings.workers
        outcomes = in_threads(
            self._fetch_with_retries, ordered, workers, "Downloading", "videos", self._stop
        )
        return dict(zip((source.url for source in ordered), outcomes, strict=True))

    def _fetch_with_retries(self, source: Source) -> BadClipError | None:
        is_new = not source.last_attempt_ns
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_result(is_worth_retrying),
            stop=tenacity.stop_after_attempt(1 + self._settings.retries),
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        failure = retrying(self._attempt, source)
        with self._lock:
            if not failure:
                self._failures_in_a_row = 0
            elif failure.reason in ("try_again", "downloader_fault"):
                self._failures_in_a_row += 1
                if self._failures_in_a_row >= MAX_FAILURES_IN_A_ROW and is_new:
                    advice = "Check the connection, and upgrade yt-dlp."
                    cause = f"{self._failures_in_a_row} videos in a row failed"
                    self._stop_with_error(cause, failure, advice)
                elif self._failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
                    self._stop.set()  # These have failed before, so the stage need not fail too.
        return failure

    def _attempt(self, source: Source) -> BadClipError | None:
        """After a refusal, waits and asks again. That does not count as one of the retries."""
        failure: BadClipError | None = NOT_TRIED
        while self._wait_for_turn():
            failure = cluster.call(fetch_clips, source, self._settings, self._cookies)
            with self._lock:
                if not failure or failure.reason != "refused":
                    self._refusals_in_a_row = 0
                    break
                self._record_refusal(failure)
        return failure

    def _wait_for_turn(self) -> bool:
        """Returns False if the run is stopping. A refusal elsewhere may prolong the wait."""
        while not self._stop.is_set():
            with self._lock:
                seconds = self._next_start - time.monotonic()
                if seconds <= 0:
                    self._next_start = time.monotonic() + self._settings.pause_seconds
                    return True
            self._stop.wait(seconds)
        return False

    def _record_refusal(self, failure: BadClipError) -> None:
        pauses = PAUSES_AFTER_REFUSAL * 2**self._refusals_in_a_row
        self._next_start = time.monotonic() + pauses * self._settings.pause_seconds
        self._refusals_in_a_row += 1
        if self._refusals_in_a_row >= self._settings.max_refusals:
            advice = (
                "Wait an hour, raise download.pause_seconds, or set ADVERBS_COOKIES to a cookies "
                "file. Videos from elsewhere can go in the dataset's `clips` folder."
            )
            cause = f"The site refused this machine {self._refusals_in_a_row} times"
            self._stop_with_error(cause, failure, advice)

    def _stop_with_error(self, cause: str, last: BadClipError, advice: str) -> None:
        self.why_stopped = f"{cause}. The last error was: {last}\n{advice}"
        self._stop.set()
