"""Frames by timestamp, so that speed survives any frame rate or container."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import count, takewhile
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from pipeline.video.actor import square_round
from pipeline.video.snippet import FRAME_RATE, SHORT_SIDE_PX, Image

# Raise this when the same file and span would give other pixels. Stored features depend on it.
ALGORITHM_VERSION = 1
# Annotated ends are rounded, often to whole seconds, so many lie just past the last frame.
END_SLACK_SECONDS = 1.0
# A header may count a last frame that is held, or a delay for reordering frames.
HEADER_SLACK_SECONDS = 0.5
# Some containers round timestamps to a millisecond.
TIME_SLACK_SECONDS = 1e-3


class BadClipError(Exception):
    """This clip cannot be used. `reason` goes in its row of a status table."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return BadClipError, (self.reason, str(self))


@dataclass(frozen=True)
class Span:
    """A part of a file, counted from the start of its video stream. The default is all of it."""

    start_seconds: float = 0.0
    end_seconds: float | None = None
    box: Sequence[float] | None = None  # Left, top, right and bottom, as shares of the picture.


@dataclass
class Frame:
    """A decoded frame. Its times count from the start of the span."""

    seconds: float
    end_seconds: float
    _picture: av.VideoFrame
    _pixel_aspect: float
    _scaler: VideoReformatter
    _box: Sequence[float] | None

    @cached_property
    def image(self) -> Image:
        """Upright RGB, with square pixels and the even sides that H.264 needs. Made on demand."""
        width, height = self._picture.width * self._pixel_aspect, self._picture.height
        scale = 1 if self._box else SHORT_SIDE_PX / min(width, height)
        width, height = (2 * round(side * scale / 2) for side in (width, height))
        rgb = self._scaler.reformat(self._picture, width, height, "rgb24", threads=1).to_ndarray()
        upright = np.ascontiguousarray(np.rot90(rgb, round(self._picture.rotation / 90)), np.uint8)
        return square_round(upright, self._box) if self._box else upright


@contextmanager
def _opened(path: Path) -> Iterator[av.container.InputContainer]:
    try:
        # A Path such as "a:b.mp4" would otherwise be taken for a protocol.
        with av.open(str(path.absolute()), metadata_errors="ignore") as container:
            if not container.streams.video:
                raise BadClipError("unreadable", "the file has no video stream")
            yield container
    except av.FFmpegError as error:
        raise BadClipError("unreadable", str(error.strerror)) from error


def read_frames(path: Path, span: Span) -> Iterator[Frame]:
    """The frames on screen during the span. The first may have appeared just before it."""
    with _opened(path) as container:
        yield from _frames_of(container, span)


def timed_images(
    path: Path, span: Span, most_seconds: float = np.inf
) -> Iterator[tuple[float, float, Image]]:
    """As `write_video` takes them."""
    frames = takewhile(lambda frame: frame.seconds < most_seconds, read_frames(path, span))
    return ((max(frame.seconds, 0), frame.end_seconds, frame.image) for frame in frames)


def glance(path: Path) -> Iterator[tuple[float, int, int]]:
    """Once: the seconds that the header gives, or 0, and the width and height that it plays at."""
    with _opened(path) as container:
        stream, seconds = container.streams.video[0], _declared_seconds(container)
        if (picture := next(container.decode(stream), None)) is None:
            raise BadClipError("unreadable", "no frame could be decoded")
        sides = round(picture.width * (stream.sample_aspect_ratio or 1)), picture.height
        width, height = sides[::-1] if round(picture.rotation / 90) % 2 else sides
        yield seconds or (container.duration or 0) / av.time_base, width, height


def check_whole(path: Path) -> None:
    """Refuses a file whose packets stop before its header says, as after a broken transfer."""
    with _opened(path) as container:
        stream, declared = container.streams.video[0], _declared_seconds(container)
        whole = (packet for packet in container.demux(stream) if not packet.is_corrupt)
        end = max(((p.pts or p.dts or 0) + (p.duration or 0) for p in whole), default=0)
        seconds = float((end - (stream.start_time or 0)) * (stream.time_base or 0))
        if seconds < declared - HEADER_SLACK_SECONDS:
            raise BadClipError("too_short", f"it ends at {seconds:.1f} of {declared:.1f} s")


def _frames_of(container: av.container.InputContainer, span: Span) -> Iterator[Frame]:
    stream = container.streams.video[0]
    stream.thread_count = 1  # Clips run in parallel instead.
    tick = float(stream.time_base or 0)
    origin = (stream.start_time or 0) * tick + span.start_seconds
    length = np.inf if span.end_seconds is None else span.end_seconds - span.start_seconds
    usual_duration = 1 / float(stream.guessed_rate or FRAME_RATE)
    pixel_aspect, scaler = float(stream.sample_aspect_ratio or 1), VideoReformatter()

    showing: Frame | None = None
    for picture in _pictures_from(container, origin if span.start_seconds else None):
        if picture.pts is None:
            raise BadClipError("unreadable", "its frames have no timestamps")
        seconds = picture.pts * tick - origin
        if showing and seconds <= showing.seconds:
            continue
        if showing and seconds > TIME_SLACK_SECONDS:
            showing.end_seconds = min(seconds, length)
            yield showing
        if seconds > length - TIME_SLACK_SECONDS:
            if showing is None:
                break
            return
        end_seconds = min(seconds + (picture.duration * tick or usual_duration), length)
        showing = Frame(seconds, end_seconds, picture, pixel_aspect, scaler, span.box)

    if showing is None:
        raise BadClipError("unreadable", "no frame could be decoded")
    expected = _declared_seconds(container) if span.end_seconds is None else length
    if showing.end_seconds <= max(expected - END_SLACK_SECONDS, 0):
        last = span.start_seconds + showing.end_seconds
        raise BadClipError("too_short", f"the video ends at {last:.1f} s, before the clip does")
    yield showing


def _declared_seconds(container: av.container.InputContainer) -> float:
    """How long the header says the video is, which shows a file that was cut short. 0 if unsaid."""
    stream = container.streams.video[0]
    tick = float(stream.time_base or 0)
    if stream.duration or len(container.streams) > 1:  # The sound may outlast the picture.
        return (stream.duration or 0) * tick
    return (container.duration or 0) / av.time_base - (stream.start_time or 0) * tick


def _pictures_from(
    container: av.container.InputContainer, seconds: float | None
) -> Iterator[av.VideoFrame]:
    """Decodes from a keyframe at or before that time."""
    stream = container.streams.video[0]
    if seconds is not None and stream.time_base:
        start = stream.start_time or 0
        # A container with no index, such as MPEG-TS, may land after the time asked for.
        for back in (2**step - 1 for step in count()):
            target = int((seconds - back) / stream.time_base)
            container.seek(target, stream=stream)
            pictures = container.decode(stream)
            first = next(pictures, None)
            if first and (target < start or first.time <= seconds + TIME_SLACK_SECONDS):
                yield first
                yield from pictures
                return
            if target < start:
                return
    yield from container.decode(stream)
