"""Works out when each picture of a file is shown, even if its timestamps are missing or wrong.

A packet's `pts` is the time at which it is shown, and its `dts` the time at which it is decoded.
Both count in ticks of the stream's time base.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, count
from pathlib import Path
from typing import Any

import av
from av.format import Flags
from av.stream import Disposition

from pipeline.errors import BadClipError
from pipeline.video.snippet import FRAME_RATE

# Some containers round timestamps to a millisecond.
TIME_SLACK_SECONDS = 1e-3
# Timestamps that go back by more than this were reset.
RESTART_SECONDS = 0.5
# In MPEG's streams, a jump forward by more than this is a reset too. FFmpeg has the same limit.
LEAP_SECONDS = 10

_PICTURE_CODECS = ("mjpeg", "png", "bmp", "webp")

TimedPicture = tuple[float, av.VideoFrame]  # The seconds count from the first picture.


def _main_stream(container: av.container.InputContainer) -> av.VideoStream:
    """The first video stream that is not a cover picture."""
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not streams:
        raise BadClipError("unreadable", "the file has no video stream")
    # Matroska does not count frames, so only the codec shows a cover picture there.
    moving = (s for s in streams if s.frames > 1 or not (s.frames or s.name in _PICTURE_CODECS))
    return next(moving, streams[0])


class Clock:
    """Gives the packets or pictures of an open file with corrected times. It can be read once."""

    def __init__(self, container: av.container.InputContainer) -> None:
        self.container = container
        self.stream = _main_stream(container)
        self.stream.thread_count = 1  # Clips are decoded in parallel instead.
        self.tick_seconds = float(self.stream.time_base or 0)
        self.frame_seconds = 1 / float(self.stream.guessed_rate or FRAME_RATE)
        self.was_reset = False
        self.was_reordered = False
        self._first_pts = self.stream.start_time or 0
        flags: Any = container.format.flags
        self._may_leap = bool(flags & Flags.ts_discont.value)
        self._is_raw = bool(flags & Flags.no_timestamps.value)
        # These containers store no pts, so the ones that FFmpeg gives are in the order of decoding.
        stores_no_pts = container.format.name in ("avi", "asf")
        self._needs_dts = stores_no_pts and self.stream.codec_context.has_b_frames

    @property
    def _frame_ticks(self) -> int:
        return round(self.frame_seconds / self.tick_seconds)

    def _to_seconds(self, timestamp: int) -> float:
        return (timestamp - self._first_pts) * self.tick_seconds

    def packets(self) -> Iterator[av.Packet[Any]]:
        """Yields the packets with any reset undone. Those of a raw stream are given timestamps."""
        shift = step = 0
        last = None
        for packet in self.container.demux(self.stream):
            if self._is_raw and packet.size:
                packet.pts = packet.dts = 0 if last is None else last + step
            stamp = packet.pts if packet.dts is None else packet.dts
            if stamp is not None:
                if last is not None and self._is_reset((stamp + shift - last) * self.tick_seconds):
                    shift = last + step - stamp
                    self.was_reset = True
                last = stamp + shift
                step = packet.duration or self._frame_ticks
            if shift:
                packet.pts = None if packet.pts is None else packet.pts + shift
                packet.dts = None if packet.dts is None else packet.dts + shift
            yield packet

    def _is_reset(self, jump_seconds: float) -> bool:
        if self._may_leap:
            return not -RESTART_SECONDS <= jump_seconds <= LEAP_SECONDS
        # Matroska's packets have only a pts, which goes back by a few frames at each B-frame.
        return jump_seconds < -max(RESTART_SECONDS, 16 * self.frame_seconds)

    def measured_seconds(self) -> float:
        """The video's length according to its undamaged packets, which are not decoded."""
        whole = (packet for packet in self.packets() if not packet.is_corrupt)
        end = max(((p.pts or p.dts or 0) + (p.duration or 0) for p in whole), default=0)
        return self._to_seconds(end)

    def declared_seconds(self) -> float:
        """The video's length according to its header, or 0 if that is missing or unreliable."""
        stream = self.stream
        if self.was_reset or self._is_raw:
            return 0
        if stream.duration or len(self.container.streams) > 1:  # Sound may outlast the picture.
            return (stream.duration or 0) * self.tick_seconds
        return (self.container.duration or 0) / av.time_base - self._first_pts * self.tick_seconds

    @property
    def can_seek(self) -> bool:
        """Whether seeking is safe. After a reset, a timestamp may occur twice or never."""
        if not self._may_leap:
            return not self._is_raw
        file = Path(self.container.name)
        return not _is_ever_reset(file, file.stat().st_mtime_ns)

    def _timed(
        self, packets: Iterator[av.Packet[Any]], delay: int | None = None
    ) -> Iterator[TimedPicture]:
        """Decodes the packets, and gives each picture its time.

        Pictures come out in the order of showing. Where their pts cannot be trusted, the time is
        the dts less the decoder's `delay` in ticks, which is measured on the first picture.
        """
        use_dts = self._needs_dts
        last_pts = expected = None
        for packet in packets:
            for picture in packet.decode():
                assert isinstance(picture, av.VideoFrame)
                pts, dts = picture.pts, picture.dts
                if delay is None and dts is not None:
                    delay = dts - (self._first_pts if use_dts or pts is None else pts)
                if pts is not None and last_pts is not None and pts < last_pts:
                    use_dts = self.was_reordered = True
                last_pts = pts
                if self._is_raw:
                    stamp = pts if expected is None else expected
                elif use_dts or pts is None:
                    stamp = expected if dts is None else dts - (delay or 0)
                else:
                    stamp = pts
                stamp = self._first_pts if stamp is None else stamp
                expected = stamp + (picture.duration or self._frame_ticks)
                yield self._to_seconds(stamp), picture

    def _from_keyframe(self, seconds: float) -> Iterator[av.Packet[Any]]:
        """The packets from the last keyframe at or before that time, found without seeking."""
        packets = self.packets()
        waiting: list[av.Packet[Any]] = []
        for packet in packets:
            if packet.pts is not None and self._to_seconds(packet.pts) > seconds:
                return chain(waiting, [packet], packets)
            if packet.is_keyframe:
                waiting.clear()
            waiting.append(packet)
        return iter(waiting)

    def pictures(self, seconds: float = 0) -> Iterator[TimedPicture]:
        """Yields the pictures, starting with a keyframe at or before that time."""
        if not seconds:
            yield from self._timed(self.packets())
        elif not self.can_seek:
            yield from self._timed(self._from_keyframe(seconds))
        else:
            yield from self._after_seeking(seconds)

    def _after_seeking(self, seconds: float) -> Iterator[TimedPicture]:
        delay = None
        if self._needs_dts and (start := next(self._timed(self.packets()), None)):
            delay = (start[1].dts or 0) - self._first_pts
        # A container with no index, such as MPEG-TS, may land too late. Then try further back.
        for back in (2**step - 1 for step in count()):
            target = self._first_pts + int((seconds - back) / self.tick_seconds)
            self.container.seek(target, stream=self.stream)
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
    """The time of modification is an argument so that a changed file is read again."""
    with av.open(str(file), metadata_errors="ignore") as container:
        clock = Clock(container)
        return any(clock.was_reset for _ in clock.packets())
