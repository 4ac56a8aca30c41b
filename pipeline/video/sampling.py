"""From frames to a snippet a second. A change here raises decode.ALGORITHM_VERSION."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pipeline.video.decode import TIME_SLACK_SECONDS, BadClipError, Frame, Span, read_frames
from pipeline.video.snippet import FRAME_RATE, SNIPPET_FRAMES, Snippet

_SNIPPET_SECONDS = SNIPPET_FRAMES / FRAME_RATE


class Sampler:
    """Is fed a clip's frames, so that one decode can serve samplers of several speeds."""

    def __init__(self, speed: int = 1) -> None:
        self._speed = speed
        self._window: list[Frame] = []
        self._second = 0  # Of the clip as played at this speed.

    def feed(self, frame: Frame) -> Iterator[Snippet]:
        """The snippets that this frame completes."""
        played_at = frame.seconds / self._speed
        if played_at <= self._second + TIME_SLACK_SECONDS:
            self._window.clear()
        self._window.append(frame)
        while played_at >= self._second + _SNIPPET_SECONDS - TIME_SLACK_SECONDS:
            yield self._next()

    def finish(self) -> Iterator[Snippet]:
        """Those that the last frame has room for. A clip too short for one holds that frame."""
        end_seconds = self._window[-1].end_seconds / self._speed
        while self._second == 0 or end_seconds > self._second + _SNIPPET_SECONDS:
            yield self._next()

    def _next(self) -> Snippet:
        snippet = _snippet(self._window, self._second, self._speed)
        self._second += 1
        shown = bisect_right([frame.seconds for frame in self._window], self._second * self._speed)
        del self._window[: max(shown - 1, 0)]
        return snippet


def read_snippets(path: Path, span: Span, speed: int = 1) -> Iterator[Snippet]:
    sampler = Sampler(speed)
    for frame in read_frames(path, span):
        yield from sampler.feed(frame)
    yield from sampler.finish()


def _snippet(window: list[Frame], second: int, speed: int) -> Snippet:
    times = [frame.seconds / speed for frame in window]
    wanted = second + np.arange(SNIPPET_FRAMES + 1) / FRAME_RATE
    # A tie goes to the earlier frame, however the container has rounded their times.
    distances = np.abs(np.subtract.outer(wanted - TIME_SLACK_SECONDS, times))
    picks: list[int] = distances.argmin(axis=1).tolist()
    steps = []
    for before, after, at in zip(picks, picks[1:], wanted + 0.5 / FRAME_RATE, strict=False):
        if before == after and times[0] < at < times[-1]:
            # A slow source repeats this frame. The scene has not paused, so look either side.
            after = bisect_left(times, at)
            before = after - 1
        steps.append((before, after))
    used = sorted({*picks, *(frame for step in steps for frame in step)})
    # A stream may change size midway, and arrays cannot.
    if len({window[frame].image.shape for frame in used}) > 1:
        raise BadClipError("unreadable", "the picture changes shape midway")
    return Snippet(
        images=[window[frame].image for frame in used],
        seconds=[times[frame] for frame in used],
        picks=[used.index(frame) for frame in picks[:SNIPPET_FRAMES]],
        steps=[(used.index(before), used.index(after)) for before, after in steps],
    )
