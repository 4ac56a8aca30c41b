"""When each picture of a file is shown, in seconds from the first, whatever its timestamps say."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, count
from pathlib import Path
from typing import Any

import av
from av.format import Flags
from av.stream import Disposition

from pipeline.video.faults import BadClipError
from pipeline.video.snippet import FRAME_RATE

# Some containers round timestamps to a millisecond.
TIME_SLACK_SECONDS = 1e-3
# A clock that goes back, or in MPEG's streams far forward, was reset. FFmpeg's own limit is 10 s.
RESTART_SECONDS, LEAP_SECONDS = 0.5, 10

_PICTURE_CODECS = ("mjpeg", "png", "bmp", "webp")

Timed = tuple[float, av.VideoFrame]


def main_stream(container: av.container.InputContainer) -> av.VideoStream:
    """The first that is no cover picture."""
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not streams:
        raise BadClipError("unreadable", "the file has no video stream")
    # Matroska does not count frames, so there a cover shows only by its codec.
    moving = (s for s in streams if s.frames > 1 or not (s.frames or s.name in _PICTURE_CODECS))
    return next(moving, streams[0])


class Clock:
    """Reads one opened file, once."""

    def __init__(self, container: av.container.InputContainer) -> None:
        self.container = container
        self.stream = main_stream(container)
        self.stream.thread_count = 1  # Clips run in parallel instead.
        self.tick = float(self.stream.time_base or 0)
        self.frame_seconds = 1 / float(self.stream.guessed_rate or FRAME_RATE)
        self.was_reset = False
        self.was_reordered = False
        self._origin = self.stream.start_time or 0
        flags: Any = container.format.flags
        self._may_leap = bool(flags & Flags.ts_discont.value)
        self._is_raw = bool(flags & Flags.no_timestamps.value)
        # These store no times of showing, so FFmpeg's are in the order of decoding.
        has_order_alone = container.format.name in ("avi", "asf")
        self._needs_decoding_times = has_order_alone and self.stream.codec_context.has_b_frames

    def packets(self) -> Iterator[av.Packet[Any]]:
        """With any reset of the clock taken out. A raw stream's are given times."""
        shift, last, step = 0, None, 0
        for packet in self.container.demux(self.stream):
            if self._is_raw and packet.size:
                packet.pts = packet.dts = 0 if last is None else last + step
            stamp = packet.pts if packet.dts is None else packet.dts
            if stamp is not None:
                if last is not None and self._is_reset((stamp + shift - last) * self.tick):
                    shift, self.was_reset = last + step - stamp, True
                last = stamp + shift
                step = packet.duration or round(self.frame_seconds / self.tick)
            if shift:
                packet.pts = None if packet.pts is None else packet.pts + shift
                packet.dts = None if packet.dts is None else packet.dts + shift
            yield packet

    def _is_reset(self, seconds: float) -> bool:
        if self._may_leap:
            return not -RESTART_SECONDS <= seconds <= LEAP_SECONDS
        # Matroska's packets have only times of showing, which go back by a few frames.
        return seconds < -max(RESTART_SECONDS, 16 * self.frame_seconds)

    def length(self) -> float:
        """From the packets that are whole, without decoding them."""
        whole = (packet for packet in self.packets() if not packet.is_corrupt)
        end = max(((p.pts or p.dts or 0) + (p.duration or 0) for p in whole), default=0)
        return (end - self._origin) * self.tick

    def declared_seconds(self) -> float:
        """How long the header says the video is. 0 if it does not say, or cannot be believed."""
        stream = self.stream
        if self.was_reset or self._is_raw:
            return 0
        if stream.duration or len(self.container.streams) > 1:  # Sound may outlast the picture.
            return (stream.duration or 0) * self.tick
        return (self.container.duration or 0) / av.time_base - self._origin * self.tick

    @property
    def can_seek(self) -> bool:
        """To a timestamp. In a file whose clock was reset, one may occur twice or never."""
        if not self._may_leap:
            return not self._is_raw
        file = Path(self.container.name)
        return not _is_ever_reset(file, file.stat().st_mtime_ns)

    def _timed(
        self, packets: Iterator[av.Packet[Any]], delay: int | None = None
    ) -> Iterator[Timed]:
        """A decoder gives pictures in the order of showing, and `delay` ticks after their times."""
        by_decoding = self._needs_decoding_times
        last_pts, expected = None, None
        for packet in packets:
            for picture in packet.decode():
                assert isinstance(picture, av.VideoFrame)
                pts, dts = picture.pts, picture.dts
                if delay is None and dts is not None:
                    delay = dts - (self._origin if by_decoding or pts is None else pts)
                if pts is not None and last_pts is not None and pts < last_pts:
                    by_decoding = self.was_reordered = True
                last_pts = pts
                if self._is_raw:
                    stamp = pts if expected is None else expected
                elif by_decoding or pts is None:
                    stamp = expected if dts is None else dts - (delay or 0)
                else:
                    stamp = pts
                stamp = self._origin if stamp is None else stamp
                expected = stamp + (picture.duration or round(self.frame_seconds / self.tick))
                yield (stamp - self._origin) * self.tick, picture

    def _from_keyframe(self, seconds: float) -> Iterator[av.Packet[Any]]:
        """Passes over the packets before the last keyframe that is not after that time."""
        packets = self.packets()
        waiting: list[av.Packet[Any]] = []
        for packet in packets:
            if packet.pts is not None and (packet.pts - self._origin) * self.tick > seconds:
                return chain(waiting, [packet], packets)
            if packet.is_keyframe:
                waiting.clear()
            waiting.append(packet)
        return iter(waiting)

    def pictures(self, seconds: float = 0) -> Iterator[Timed]:
        """From a keyframe at or before that time."""
        if not seconds:
            yield from self._timed(self.packets())
        elif not self.can_seek:
            yield from self._timed(self._from_keyframe(seconds))
        else:
            yield from self._after_seeking(seconds)

    def _after_seeking(self, seconds: float) -> Iterator[Timed]:
        delay = None
        if self._needs_decoding_times and (start := next(self._timed(self.packets()), None)):
            delay = (start[1].dts or 0) - self._origin
        # A container with no index, such as MPEG-TS, may land after the time asked for.
        for back in (2**step - 1 for step in count()):
            self.container.seek(
                self._origin + int((seconds - back) / self.tick), stream=self.stream
            )
            pictures = self._timed(self.packets(), delay)
            first = next(pictures, None)
            if first and (back > seconds or first[0] <= seconds + TIME_SLACK_SECONDS):
                yield first
                yield from pictures
                return
            if back > seconds:
                return


@lru_cache
def _is_ever_reset(file: Path, _modified_ns: int) -> bool:
    with av.open(str(file), metadata_errors="ignore") as container:
        clock = Clock(container)
        return any(clock.was_reset for _ in clock.packets())
