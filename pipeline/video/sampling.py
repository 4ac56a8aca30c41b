"""From frames to a snippet a second.

A change to its picks raises decode.ALGORITHM_VERSION, and one to its steps the versions of the
streams that read flow.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from pipeline.video.clock import TIME_SLACK_SECONDS
from pipeline.video.decode import Frame, Span, read_frames
from pipeline.video.repeats import fresh_frames
from pipeline.video.snippet import FRAME_RATE, SNIPPET_FRAMES, Image, Snippet

_SNIPPET_SECONDS = SNIPPET_FRAMES / FRAME_RATE
MAX_FRAMES_COMPARED = 42  # A snippet at 60 fps. Faster files are seldom padded out with repeats.
FASTEST_RATE_KEPT = 64


class Sampling(NamedTuple):
    speed: int = 1
    is_whole: bool = False  # Otherwise a snippet is the first 16 frames of its second, at 25 fps.


class _Shown(NamedTuple):
    """Unlike a Frame, it holds no picture at full size."""

    seconds: float  # As played.
    image: Image | None  # None if no snippet will use it.


class StartSampler:
    """The paper's way. It is fed a clip's frames, so that one decode can serve several samplers."""

    def __init__(self, speed: int) -> None:
        self._speed = speed
        self._window: list[_Shown] = []
        self._latest: Frame | None = None  # Whether it is needed depends on the next one.
        self._second = 0  # Of the clip as played at this speed.
        self._end_seconds = 0.0

    @property
    def _wanted(self) -> NDArray[np.float64]:
        return self._second + np.arange(SNIPPET_FRAMES + 1) / FRAME_RATE

    def _keep_latest(self, next_seconds: float) -> None:
        if not (frame := self._latest):
            return
        is_needed = len(self._window) < MAX_FRAMES_COMPARED
        if not is_needed:
            wanted = self._wanted - TIME_SLACK_SECONDS
            is_needed = bool(
                ((self._window[-1].seconds <= wanted) & (wanted <= next_seconds)).any()
            )
        self._window.append(_Shown(frame.seconds / self._speed, frame.image if is_needed else None))
        self._latest = None

    def feed(self, frame: Frame) -> Iterator[Snippet]:
        """The snippets that this frame completes."""
        played_at = frame.seconds / self._speed
        if played_at <= self._second + TIME_SLACK_SECONDS:
            self._window.clear()
        else:
            self._keep_latest(played_at)
        self._latest = frame
        self._end_seconds = frame.end_seconds / self._speed
        while played_at >= self._second + _SNIPPET_SECONDS - TIME_SLACK_SECONDS:
            yield self._next()

    def finish(self) -> Iterator[Snippet]:
        """Those that the last frame has room for. A clip too short for one holds that frame."""
        while self._second == 0 or self._end_seconds > self._second + _SNIPPET_SECONDS:
            yield self._next()

    def _next(self) -> Snippet:
        self._keep_latest(np.inf)
        snippet = _snippet(self._window, self._wanted, MAX_FRAMES_COMPARED)
        self._second += 1
        shown = bisect_right([frame.seconds for frame in self._window], self._second)
        del self._window[: max(shown - 1, 0)]
        return snippet


class WholeSampler:
    """A snippet spreads over its whole second. The last takes the 0.5 to 1.5 s that remain."""

    def __init__(self, speed: int) -> None:
        self._speed = speed
        self._window: list[_Shown] = []
        self._second = 0
        self._start_seconds = 0.0  # Of the next snippet, where the last one ended.
        self._end_seconds = 0.0

    def feed(self, frame: Frame) -> Iterator[Snippet]:
        played_at = frame.seconds / self._speed
        self._end_seconds = frame.end_seconds / self._speed
        if not self._window or played_at - self._window[-1].seconds >= 1 / FASTEST_RATE_KEPT:
            self._window.append(_Shown(played_at, frame.image))
        while played_at >= self._second + 1.5 - TIME_SLACK_SECONDS:
            yield self._next(self._end_of_second())

    def finish(self) -> Iterator[Snippet]:
        while self._end_seconds >= self._second + 1.5 - TIME_SLACK_SECONDS:
            yield self._next(self._end_of_second())
        # Time after the last picture appears would read as a pause.
        yield self._next(max(self._window[-1].seconds, self._start_seconds))

    def _end_of_second(self) -> float:
        """At its last frame, so that a change belongs to the second in which it appears."""
        end = self._second + 1
        within = [
            frame.seconds for frame in self._window if frame.seconds < end - TIME_SLACK_SECONDS
        ]
        return within[-1] if within and within[-1] > end - 0.5 else end

    def _next(self, end_seconds: float) -> Snippet:
        times = [frame.seconds for frame in self._window]
        window = self._window[: bisect_left(times, end_seconds) + 1]
        wanted = np.linspace(self._start_seconds, end_seconds, SNIPPET_FRAMES + 1)
        self._second += 1
        self._start_seconds = end_seconds
        del self._window[: max(bisect_right(times, end_seconds) - 1, 0)]
        return _snippet(window, wanted, len(window))


def snippets_at_speeds(
    path: Path, span: Span, samplings: Iterable[Sampling]
) -> Iterator[tuple[Sampling, Snippet]]:
    """Each sampling's snippets in order, from one decode."""
    samplers = {
        way: (WholeSampler if way.is_whole else StartSampler)(way.speed) for way in samplings
    }
    for frame in read_frames(path, span):
        for way, sampler in samplers.items():
            yield from ((way, snippet) for snippet in sampler.feed(frame))
    for way, sampler in samplers.items():
        yield from ((way, snippet) for snippet in sampler.finish())


def read_snippets(
    path: Path, span: Span, speed: int = 1, is_whole: bool = False
) -> Iterator[Snippet]:
    return (snippet for _, snippet in snippets_at_speeds(path, span, [Sampling(speed, is_whole)]))


def _nearest(times: list[float], wanted: NDArray[np.float64]) -> list[int]:
    # A tie goes to the earlier frame, however the container has rounded their times.
    return np.abs(np.subtract.outer(wanted - TIME_SLACK_SECONDS, times)).argmin(axis=1).tolist()


def _half_step(wanted: NDArray[np.float64]) -> float:
    return round(float(wanted[1] - wanted[0]) / 2, 9)  # The same in every second, to the last bit.


def _steps(times: list[float], wanted: NDArray[np.float64]) -> list[tuple[int, int]]:
    steps = []
    middles = wanted + _half_step(wanted)
    for (before, after), at in zip(pairwise(_nearest(times, wanted)), middles, strict=False):
        if before == after and times[0] < at < times[-1]:
            # A slow source repeats this frame. The scene has not paused, so look either side.
            after = bisect_left(times, at)
            before = after - 1
        steps.append((before, after))
    return steps


def _snippet(window: list[_Shown], wanted: NDArray[np.float64], most_compared: int) -> Snippet:
    """At the 16 `wanted` times. The seventeenth ends the last step."""
    times = [frame.seconds for frame in window]
    images = cast(list[Image], [frame.image for frame in window])
    picks, steps = _nearest(times, wanted), _steps(times, wanted)
    picture_times = times
    if len(window) <= most_compared and (fresh := fresh_frames(images)):
        # The source's own frames came evenly, whichever of the file's they were put in.
        picture_times = np.linspace(times[fresh[0]], times[fresh[-1]], len(fresh)).tolist()
        middles = wanted[:-1] + _half_step(wanted)
        within = np.clip(middles, picture_times[0], picture_times[-1])
        places = np.searchsorted(picture_times, within).clip(1, len(fresh) - 1)
        steps = [(fresh[place - 1], fresh[place]) for place in places]
        for frame, seconds in zip(fresh, picture_times, strict=True):
            times[frame] = seconds

    used = sorted({*picks, *chain(*steps)})
    return Snippet(
        images=[images[frame] for frame in used],
        seconds=[times[frame] for frame in used],
        picks=[used.index(frame) for frame in picks[:SNIPPET_FRAMES]],
        steps=[(used.index(before), used.index(after)) for before, after in steps],
        picture_rate=1 / float(np.median(np.diff(picture_times))) if len(window) > 1 else 0,
    )
