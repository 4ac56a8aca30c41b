"""Decodes frames by their timestamps, so that speed survives any frame rate or container.

Call the decoder through `isolated`, which runs it in a child process. Children import this module,
so nothing that it imports may load pandas or torch.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, TypeVar

import av
import numpy as np

from pipeline.compute.isolation import ChildCrashedError, ChildHungError, in_child_process
from pipeline.errors import BadClipError
from pipeline.video.clock import TIME_SLACK_SECONDS, Clock
from pipeline.video.folder import frames_in
from pipeline.video.pictures import ImageConverter, display_matrix, is_sideways, refuse_too_large
from pipeline.video.snippet import FRAME_RATE, Image

# Raise this when the same file and span would give other pixels. Stored features depend on it.
ALGORITHM_VERSION = 1

# Annotated ends are rounded, often to whole seconds, so many lie just past the last frame.
END_SLACK_SECONDS = 1.0
# A header's length may include a last frame that is held, or a delay for reordering frames.
HEADER_SLACK_SECONDS = 0.5
# A picture that stays longer than both of these is a still, and not a step of slow motion.
STILL_SECONDS = 0.5
STILL_FRAMES = 4

Item = TypeVar("Item")


@dataclass(frozen=True)
class Span:
    """A part of a file, counted from the start of its video stream. The default is all of it."""

    start_seconds: float = 0.0
    end_seconds: float | None = None
    box: Sequence[float] | None = None  # Left, top, right and bottom, as shares of the picture.
    frame_rate: float | None = None  # Only a folder of frames needs this.


@dataclass
class Frame:
    """A frame, with its times counted from the start of the span."""

    seconds: float
    end_seconds: float
    _make_image: Callable[[], Image]

    @property
    def image(self) -> Image:
        """The image is converted on first use, since many frames are never looked at."""
        return self._make_image()


class VideoInfo(NamedTuple):
    """A video's length, and its size as it is played."""

    seconds: float  # 0 if the file does not say.
    width: int
    height: int


def isolated(generate: Callable[..., Iterator[Item]], *arguments: object) -> Generator[Item]:
    """Runs `generate(*arguments)` in a child process, so that a fault in FFmpeg costs one clip.

    Paths must be absolute.
    """
    try:
        yield from in_child_process(generate, *arguments)
    except ChildHungError as error:
        raise BadClipError("decoder_hung", str(error)) from None
    except ChildCrashedError as error:
        raise BadClipError("decoder_crashed", str(error)) from None


def _yield_result(function: Callable[..., Item], *arguments: object) -> Iterator[Item]:
    yield function(*arguments)


def call_isolated(function: Callable[..., Item], *arguments: object) -> Item:
    """Like `isolated`, for a function that returns one result."""
    (result,) = isolated(_yield_result, function, *arguments)
    return result


@contextmanager
def opened(path: Path) -> Iterator[Clock]:
    try:
        # FFmpeg would take a relative path such as "a:b.mp4" for a protocol and an address.
        with av.open(str(path.absolute()), metadata_errors="ignore") as container:
            clock = Clock(container)
            refuse_too_large(clock.stream.width or 1, clock.stream.height or 1)
            yield clock
    except av.FFmpegError as error:
        raise BadClipError("unreadable", str(error.strerror)) from error


def _first_picture(path: Path) -> av.VideoFrame:
    with opened(path) as clock:
        for _, picture in clock.pictures():
            return picture
    raise BadClipError("unreadable", f"no frame could be decoded from {path.name}")


def read_frames(path: Path, span: Span) -> Iterator[Frame]:
    """The frames on screen during the span. The first may have appeared just before it."""
    if path.is_dir():
        yield from _within_span(_frames_of_folder(path, span), span, lambda: 0)
        return
    with opened(path) as clock:
        frames = _with_stills_held(_frames_of_file(clock, span), clock.frame_seconds)
        yield from _within_span(frames, span, clock.declared_seconds)


def timed_images(
    path: Path, span: Span, max_seconds: float = np.inf
) -> Iterator[tuple[float, float, Image]]:
    """Each frame's start, end and image, which is the form that `write_video` takes."""
    frames = takewhile(lambda frame: frame.seconds < max_seconds, read_frames(path, span))
    return ((frame.seconds, frame.end_seconds, frame.image) for frame in frames)


def _video_info(path: Path, frame_rate: float | None) -> VideoInfo:
    if path.is_dir():
        files = _frame_files(path, frame_rate)
        picture = _first_picture(files[0])
        return VideoInfo(len(files) / (frame_rate or 1), picture.width, picture.height)
    picture = _first_picture(path)
    with opened(path) as clock:
        seconds = clock.declared_seconds() if clock.can_seek else clock.measured_seconds()
        seconds = seconds or (clock.container.duration or 0) / av.time_base
        width = round(picture.width * (clock.stream.sample_aspect_ratio or 1))
    refuse_too_large(picture.width, picture.height)
    if is_sideways(display_matrix(picture)):
        return VideoInfo(seconds, picture.height, width)
    return VideoInfo(seconds, width, picture.height)


def read_video_info(path: Path, frame_rate: float | None = None) -> VideoInfo:
    """Reads a video's length and size in a child process. A folder of frames needs its rate."""
    return call_isolated(_video_info, path.absolute(), frame_rate)


def check_whole(path: Path) -> None:
    """Fails if a file is shorter than its header says, as it is after a broken transfer."""
    with opened(path) as clock:
        seconds = clock.measured_seconds()
        declared = clock.declared_seconds()
    if seconds < declared - HEADER_SLACK_SECONDS:
        raise BadClipError("too_short", f"it ends at {seconds:.1f} of {declared:.1f} s")


def _frames_of_file(clock: Clock, span: Span) -> Iterator[Frame]:
    convert = None
    for seconds, picture in clock.pictures(span.start_seconds):
        pixel_aspect = float(clock.stream.sample_aspect_ratio or 1)
        convert = convert or ImageConverter(picture, pixel_aspect, span.box)
        start = seconds - span.start_seconds
        end = start + (picture.duration * clock.tick_seconds or clock.frame_seconds)
        yield Frame(start, end, cache(partial(convert, picture)))


def _frame_files(folder: Path, frame_rate: float | None) -> list[Path]:
    if not frame_rate or not (files := frames_in(folder)):
        raise BadClipError("unreadable", "a folder needs numbered frames and a stated frame rate")
    return files


def _frames_of_folder(folder: Path, span: Span) -> Iterator[Frame]:
    """A picture is decoded only when its image is asked for."""
    files = _frame_files(folder, span.frame_rate)
    rate = span.frame_rate or 1
    first = min(int(span.start_seconds * rate), len(files) - 1)
    convert = ImageConverter(_first_picture(files[first]), 1, span.box)

    def make_image(file: Path) -> Image:
        return convert(_first_picture(file))

    for number in range(first, len(files)):
        start = number / rate - span.start_seconds
        yield Frame(start, start + 1 / rate, cache(partial(make_image, files[number])))


def is_still(gap_seconds: float, frame_seconds: float) -> bool:
    return gap_seconds > max(STILL_SECONDS, STILL_FRAMES * frame_seconds)


def _with_stills_held(frames: Iterator[Frame], frame_seconds: float) -> Iterator[Frame]:
    """Fills long gaps with repeats, as a screen recording has no frames while nothing changes."""
    last = None
    for frame in frames:
        gap = frame.seconds - last.seconds if last else frame_seconds
        if gap <= 0:
            continue
        if last and is_still(gap, frame_seconds):
            for step in range(1, round(gap * FRAME_RATE)):
                seconds = last.seconds + step / FRAME_RATE
                yield Frame(seconds, seconds + 1 / FRAME_RATE, last._make_image)
        # The header's rate may be an average over the gaps.
        frame_seconds = min(frame_seconds, gap)
        last = frame
        yield frame


def _within_span(
    frames: Iterator[Frame], span: Span, declared_seconds: Callable[[], float]
) -> Iterator[Frame]:
    """Keeps the frames of the span, and fails if the video ends well before the span does."""
    length = np.inf if span.end_seconds is None else span.end_seconds - span.start_seconds
    showing: Frame | None = None
    for frame in frames:
        if showing and frame.seconds > TIME_SLACK_SECONDS:
            showing.end_seconds = min(frame.seconds, length)
            yield showing
        if frame.seconds > length - TIME_SLACK_SECONDS:
            if showing is None:
                break
            return
        showing = frame
        showing.end_seconds = min(frame.end_seconds, length)

    if showing is None:
        raise BadClipError("unreadable", "no frame could be decoded")
    expected = declared_seconds() - span.start_seconds if span.end_seconds is None else length
    if showing.end_seconds <= max(expected - END_SLACK_SECONDS, 0):
        end = span.start_seconds + showing.end_seconds
        raise BadClipError("too_short", f"the video ends at {end:.1f} s, before the clip does")
    yield showing
