"""Chooses the frames of one snippet for each second of a clip.

If you change the picks, raise decode.ALGORITHM_VERSION. If you change the steps, raise the
versions of the streams that read flow.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from pipeline.video.clock import TIME_SLACK_SECONDS
from pipeline.video.decode import Frame, Span, read_frames
from pipeline.video.snippet import FRAME_RATE, SNIPPET_FRAMES, Image, Snippet

_SNIPPET_SECONDS = SNIPPET_FRAMES / FRAME_RATE
MAX_FRAMES_COMPARED = 42  # A snippet at 60 fps. Faster files are seldom padded with repeats.
MAX_RATE_SAMPLED = 64  # Frames that come faster than this are skipped, to save memory.

# A repeat is never exact after compression, so it is recognised by its share of a normal change
# between pictures. Real motion that slows down passes through the gap between these two shares.
MAX_CHANGE_OF_REPEAT = 0.2
MIN_CHANGE_OF_NEW_PICTURE = 0.4
MIN_MOTION_GREY_LEVELS = 0.5  # A scene that changes less than this is still.
_COMPARED_STRIDE_PX = 4


class Sampling(NamedTuple):
    speed: int = 1
    is_whole: bool = False  # Chooses WholeSampler, and not StartSampler.


class _SmallFrame(NamedTuple):
    """A frame that a sampler holds on to. Unlike a Frame, it keeps no picture at full size."""

    seconds: float  # At the sampler's speed.
    image: Image | None  # None if no snippet will use it.


class StartSampler:
    """Takes the first 16 frames of each second at 25 fps, as the paper does."""

    def __init__(self, speed: int) -> None:
        self._speed = speed
        self._window: list[_SmallFrame] = []
        self._latest: Frame | None = None  # Whether it is needed depends on the next one.
        self._second = 0  # The next snippet's second, in the clip as played at this speed.
        self._end_seconds = 0.0

    @property
    def _wanted_times(self) -> NDArray[np.float64]:
        return self._second + np.arange(SNIPPET_FRAMES + 1) / FRAME_RATE

    def _keep_latest(self, next_seconds: float) -> None:
        if not (frame := self._latest):
            return
        is_needed = len(self._window) < MAX_FRAMES_COMPARED
        if not is_needed:  # Then keep its image only if it may be the nearest to a wanted time.
            wanted = self._wanted_times - TIME_SLACK_SECONDS
            is_needed = any((self._window[-1].seconds <= wanted) & (wanted <= next_seconds))
        image = frame.image if is_needed else None
        self._window.append(_SmallFrame(frame.seconds / self._speed, image))
        self._latest = None

    def feed(self, frame: Frame) -> Iterator[Snippet]:
        """Takes the clip's next frame, and yields the snippets that it completes."""
        played_at = frame.seconds / self._speed
        if played_at <= self._second + TIME_SLACK_SECONDS:
            self._window.clear()
        else:
            self._keep_latest(played_at)
        self._latest = frame
        self._end_seconds = frame.end_seconds / self._speed
        while played_at >= self._second + _SNIPPET_SECONDS - TIME_SLACK_SECONDS:
            yield self._next_snippet()

    def finish(self) -> Iterator[Snippet]:
        """Yields the snippets that still fit. A clip too short for one repeats its last frame."""
        while self._second == 0 or self._end_seconds > self._second + _SNIPPET_SECONDS:
            yield self._next_snippet()

    def _next_snippet(self) -> Snippet:
        self._keep_latest(np.inf)
        snippet = _snippet(self._window, self._wanted_times, MAX_FRAMES_COMPARED)
        self._second += 1
        shown = bisect_right([frame.seconds for frame in self._window], self._second)
        del self._window[: max(shown - 1, 0)]
        return snippet


class WholeSampler:
    """Spreads a snippet over its whole second. The last takes the 0.5 to 1.5 s that remain."""

    def __init__(self, speed: int) -> None:
        self._speed = speed
        self._window: list[_SmallFrame] = []
        self._second = 0
        self._start_seconds = 0.0  # The next snippet starts where the last one ended.
        self._end_seconds = 0.0

    def feed(self, frame: Frame) -> Iterator[Snippet]:
        played_at = frame.seconds / self._speed
        self._end_seconds = frame.end_seconds / self._speed
        if not self._window or played_at - self._window[-1].seconds >= 1 / MAX_RATE_SAMPLED:
            self._window.append(_SmallFrame(played_at, frame.image))
        while played_at >= self._second + 1.5 - TIME_SLACK_SECONDS:
            yield self._next_snippet(self._end_of_second())

    def finish(self) -> Iterator[Snippet]:
        while self._end_seconds >= self._second + 1.5 - TIME_SLACK_SECONDS:
            yield self._next_snippet(self._end_of_second())
        # End when the last picture appears, or the time that it stays would look like a pause.
        yield self._next_snippet(max(self._window[-1].seconds, self._start_seconds))

    def _end_of_second(self) -> float:
        """The time of the second's last frame, so that a change counts in the second it appears."""
        end = self._second + 1
        times = (frame.seconds for frame in self._window)
        return max((at for at in times if end - 0.5 < at < end - TIME_SLACK_SECONDS), default=end)

    def _next_snippet(self, end_seconds: float) -> Snippet:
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
    """Decodes the clip once, and yields the snippets of each sampling in order."""
    samplers = {
        sampling: (WholeSampler if sampling.is_whole else StartSampler)(sampling.speed)
        for sampling in samplings
    }
    for frame in read_frames(path, span):
        for sampling, sampler in samplers.items():
            yield from ((sampling, snippet) for snippet in sampler.feed(frame))
    for sampling, sampler in samplers.items():
        yield from ((sampling, snippet) for snippet in sampler.finish())


def read_snippets(
    path: Path, span: Span, speed: int = 1, is_whole: bool = False
) -> Iterator[Snippet]:
    return (snippet for _, snippet in snippets_at_speeds(path, span, [Sampling(speed, is_whole)]))


def _nearest(times: list[float], wanted: NDArray[np.float64]) -> list[int]:
    # A tie goes to the earlier frame, however the container has rounded their times.
    return np.abs(np.subtract.outer(wanted - TIME_SLACK_SECONDS, times)).argmin(axis=1).tolist()


def _half_step(wanted: NDArray[np.float64]) -> float:
    return round(float(wanted[1] - wanted[0]) / 2, 9)  # Rounded to be equal in every second.


def _steps(times: list[float], wanted: NDArray[np.float64]) -> list[tuple[int, int]]:
    """The two frames that show the motion from each wanted time to the next."""
    steps = []
    middles = wanted + _half_step(wanted)
    for (before, after), at in zip(pairwise(_nearest(times, wanted)), middles, strict=False):
        if before == after and times[0] < at < times[-1]:
            # A slow source repeats this frame. The scene has not paused, so look either side.
            after = bisect_left(times, at)
            before = after - 1
        steps.append((before, after))
    return steps


def frames_without_repeats(images: Sequence[Image]) -> list[int]:
    """The frames that show a new picture, in a file that repeats its pictures at a steady rate.

    A file at 30 fps may show each picture twice, for example. For any other file the list is
    empty, so a real pause stays a pause.
    """
    stride = _COMPARED_STRIDE_PX
    greys = np.stack([image[::stride, ::stride, 1] for image in images]).astype(np.int16)
    changes = np.abs(np.diff(greys, axis=0)).mean(axis=(1, 2))
    if len(changes) < 6 or (normal_change := np.sort(changes)[-3]) < MIN_MOTION_GREY_LEVELS:
        return []
    is_new = changes > MAX_CHANGE_OF_REPEAT * normal_change
    if changes[is_new].min() < MIN_CHANGE_OF_NEW_PICTURE * np.median(changes[is_new]):
        return []
    distinct = np.flatnonzero(is_new) + 1
    holds = np.diff(distinct)  # For how many frames each picture stays.
    longest = max(holds.max(), distinct[0], len(images) - distinct[-1])
    is_steady = longest - holds.min() <= 1 and (holds > 1).sum() >= 2
    return distinct.tolist() if is_steady else []


def _snippet(window: list[_SmallFrame], wanted: NDArray[np.float64], max_compared: int) -> Snippet:
    """Makes a snippet at the first 16 `wanted` times. The seventeenth ends the last step."""
    times = [frame.seconds for frame in window]
    images = cast(list[Image], [frame.image for frame in window])
    picks = _nearest(times, wanted)
    steps = _steps(times, wanted)
    picture_times = times
    if len(window) <= max_compared and (distinct := frames_without_repeats(images)):
        # The camera took these pictures at even intervals, so give them even times.
        picture_times = np.linspace(times[distinct[0]], times[distinct[-1]], len(distinct)).tolist()
        middles = wanted[:-1] + _half_step(wanted)
        middles = np.clip(middles, picture_times[0], picture_times[-1])
        afters = np.searchsorted(picture_times, middles).clip(1, len(distinct) - 1)
        steps = [(distinct[after - 1], distinct[after]) for after in afters]
        for frame, seconds in zip(distinct, picture_times, strict=True):
            times[frame] = seconds

    used = sorted({*picks, *chain(*steps)})
    return Snippet(
        images=[images[frame] for frame in used],
        seconds=[times[frame] for frame in used],
        picks=[used.index(frame) for frame in picks[:SNIPPET_FRAMES]],
        steps=[(used.index(before), used.index(after)) for before, after in steps],
        picture_rate=1 / float(np.median(np.diff(picture_times))) if len(window) > 1 else 0,
    )
