"""From frames to a snippet a second.

A change to its picks raises decode.ALGORITHM_VERSION, and one to its steps the versions of the
streams that read flow.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pipeline.video.decode import TIME_SLACK_SECONDS, BadClipError, Frame, Span, read_frames
from pipeline.video.repeats import fresh_frames
from pipeline.video.snippet import FRAME_RATE, SNIPPET_FRAMES, Snippet

_SNIPPET_SECONDS = SNIPPET_FRAMES / FRAME_RATE
MAX_FRAMES_COMPARED = 42  # A snippet at 60 fps. Faster files are seldom padded out with repeats.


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


def snippets_at_speeds(
    path: Path, span: Span, speeds: Iterable[int]
) -> Iterator[tuple[int, Snippet]]:
    """Each speed's snippets in order, from one decode."""
    samplers = {speed: Sampler(speed) for speed in speeds}
    for frame in read_frames(path, span):
        for speed, sampler in samplers.items():
            yield from ((speed, snippet) for snippet in sampler.feed(frame))
    for speed, sampler in samplers.items():
        yield from ((speed, snippet) for snippet in sampler.finish())


def read_snippets(path: Path, span: Span, speed: int = 1) -> Iterator[Snippet]:
    return (snippet for _, snippet in snippets_at_speeds(path, span, [speed]))


def _nearest(times: list[float], wanted: NDArray[np.float64]) -> list[int]:
    # A tie goes to the earlier frame, however the container has rounded their times.
    return np.abs(np.subtract.outer(wanted - TIME_SLACK_SECONDS, times)).argmin(axis=1).tolist()


def _steps(times: list[float], wanted: NDArray[np.float64]) -> list[tuple[int, int]]:
    steps = []
    middles = wanted + 0.5 / FRAME_RATE
    for (before, after), at in zip(pairwise(_nearest(times, wanted)), middles, strict=False):
        if before == after and times[0] < at < times[-1]:
            # A slow source repeats this frame. The scene has not paused, so look either side.
            after = bisect_left(times, at)
            before = after - 1
        steps.append((before, after))
    return steps


def _snippet(window: list[Frame], second: int, speed: int) -> Snippet:
    times = [frame.seconds / speed for frame in window]
    wanted = second + np.arange(SNIPPET_FRAMES + 1) / FRAME_RATE
    picks, steps = _nearest(times, wanted), _steps(times, wanted)
    looked_at = (
        range(len(window)) if len(window) <= MAX_FRAMES_COMPARED else [*picks, *chain(*steps)]
    )
    # A stream may change size midway, and arrays cannot.
    if len({window[frame].image.shape for frame in looked_at}) > 1:
        raise BadClipError("unreadable", "the picture changes shape midway")
    if len(window) <= MAX_FRAMES_COMPARED and (fresh := fresh_frames([f.image for f in window])):
        # The source's own frames came evenly, whichever of the file's they were put in.
        even = np.linspace(times[fresh[0]], times[fresh[-1]], len(fresh)).tolist()
        within = np.clip(wanted[:-1] + 0.5 / FRAME_RATE, even[0], even[-1])
        places = np.searchsorted(even, within).clip(1, len(fresh) - 1)
        steps = [(fresh[place - 1], fresh[place]) for place in places]
        for frame, seconds in zip(fresh, even, strict=True):
            times[frame] = seconds
    used = sorted({*picks, *chain(*steps)})
    return Snippet(
        images=[window[frame].image for frame in used],
        seconds=[times[frame] for frame in used],
        picks=[used.index(frame) for frame in picks[:SNIPPET_FRAMES]],
        steps=[(used.index(before), used.index(after)) for before, after in steps],
    )
