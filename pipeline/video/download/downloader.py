"""Many videos at a polite pace: retries, waiting out refusals, and stopping when that is best."""

import threading
import time

import tenacity

from pipeline.compute import cluster
from pipeline.compute.threads import in_threads
from pipeline.config.params import Download
from pipeline.video.download.source import Source
from pipeline.video.download.web import load_cookies
from pipeline.video.faults import BadClipError

PAUSES_AFTER_REFUSAL = 5  # Doubled with each further refusal in a row.
# So many videos in a row do not fail by chance: the network or yt-dlp is broken.
MAX_FAILURES_IN_A_ROW = 20
NOT_TRIED = BadClipError("not_tried", "the stage stopped first")


def _may_pass_soon(failure: BadClipError | None) -> bool:
    """YouTube's bare "unavailable" seldom does, and yt-dlp has retried a transfer by itself."""
    hopeless = (
        "video unavailable",
        "video is unavailable",
        "video is not available",
        "giving up after",
    )
    is_transient = failure is not None and failure.reason == "try_again"
    return is_transient and not any(words in str(failure).lower() for words in hopeless)


class Downloader:
    def __init__(self, settings: Download) -> None:
        self._settings = settings
        self._cookies = load_cookies()
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._next_start = time.monotonic()
        self._refusals = self._failures = 0  # In a row.
        self.why_stopped: str | None = None

    def fetch_all(self, sources: list[Source]) -> dict[str, BadClipError | None]:
        """What became of each address. The longest untried go first, so every run gains ground."""
        if sources:
            cluster.connect()
        ordered = sorted(sources, key=lambda source: source.last_tried)
        workers = self._settings.workers
        outcomes = in_threads(self._fetch, ordered, workers, "Downloading", "videos", self._stop)
        return dict(zip((source.url for source in ordered), outcomes, strict=True))

    def _fetch(self, source: Source) -> BadClipError | None:
        is_new = not source.last_tried
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_result(_may_pass_soon),
            stop=tenacity.stop_after_attempt(1 + self._settings.retries),
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        failure = retrying(self._attempt, source)
        with self._lock:
            if not failure:
                self._failures = 0
            elif failure.reason in ("try_again", "downloader_fault"):
                self._failures += 1
                if self._failures >= MAX_FAILURES_IN_A_ROW and is_new:
                    advice = "Check the connection, and upgrade yt-dlp."
                    self._halt(f"{self._failures} videos in a row failed", failure, advice)
                elif self._failures >= MAX_FAILURES_IN_A_ROW:
                    self._stop.set()  # These have failed before, so the stage need not fail too.
        return failure

    def _attempt(self, source: Source) -> BadClipError | None:
        """A refusal says nothing of the video, so it is waited out and costs no retry."""
        failure: BadClipError | None = NOT_TRIED
        while self._wait_for_turn():
            failure = cluster.call(source.fetch, self._settings, self._cookies)
            with self._lock:
                if not failure or failure.reason != "refused":
                    self._refusals = 0
                    break
                self._note_refusal(failure)
        return failure

    def _wait_for_turn(self) -> bool:
        """False once the run is stopping. A refusal may put the turn off while this waits."""
        while not self._stop.is_set():
            with self._lock:
                seconds = self._next_start - time.monotonic()
                if seconds <= 0:
                    self._next_start = time.monotonic() + self._settings.pause_seconds
                    return True
            self._stop.wait(seconds)
        return False

    def _note_refusal(self, failure: BadClipError) -> None:
        rest_seconds = self._settings.pause_seconds * PAUSES_AFTER_REFUSAL * 2**self._refusals
        self._next_start = time.monotonic() + rest_seconds
        self._refusals += 1
        if self._refusals >= self._settings.max_refusals:
            advice = (
                "Wait an hour, raise download.pause_seconds, or set ADVERBS_COOKIES to a cookies "
                "file. Videos from elsewhere can go in the dataset's `clips` folder."
            )
            self._halt(f"The site refused this machine {self._refusals} times", failure, advice)

    def _halt(self, what: str, last: BadClipError, advice: str) -> None:
        self.why_stopped = f"{what}. The last said: {last}\n{advice}"
        self._stop.set()
