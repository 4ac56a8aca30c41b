"""Writes frames as H.264, keeping their times."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av
from av.video.reformatter import VideoReformatter

from pipeline.storage.files import atomic
from pipeline.video.decode import Span, timed_images
from pipeline.video.snippet import FRAME_RATE, Image

_TICK = Fraction(1, 90_000)
NEAR_LOSSLESS_CRF = 17
_OPTIONS = {
    "preset": "veryfast",
    "bf": "0",  # Without B-frames, frames stay in order.
    # On a CPU with AVX-512, x264's macroblock tree reads uninitialised memory, so the same frames
    # give different bytes from run to run. This option makes it use portable code instead.
    "x264-params": "cpu-independent=1",
}


def write_video(
    path: Path, frames: Iterable[tuple[float, float, Image]], crf: int = NEAR_LOSSLESS_CRF
) -> None:
    """Each of `frames` is the start in seconds, the end in seconds, and an RGB image."""
    with atomic(path) as partial, av.open(str(partial.absolute()), "w") as container:
        stream = container.add_stream(
            "libx264", rate=FRAME_RATE, options={"crf": str(crf)} | _OPTIONS
        )
        stream.time_base = stream.codec_context.time_base = _TICK
        stream.thread_count = 1  # More threads would make the bytes depend on the machine.
        scaler = VideoReformatter()
        durations: dict[int | None, int] = {}

        def encode(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                # The encoder drops durations, and the last one decides where the clip ends.
                packet.duration = durations.pop(packet.pts)
                container.mux(packet)

        for seconds, end_seconds, image in frames:
            if not stream.codec_context.is_open:
                stream.height, stream.width = image.shape[:2]
            rgb = av.VideoFrame.from_ndarray(image, "rgb24")
            frame = scaler.reformat(rgb, format="yuv420p", threads=1)
            frame.time_base = _TICK
            frame.pts = round(max(seconds, 0) / _TICK)  # A clip may start within a frame.
            durations[frame.pts] = round(end_seconds / _TICK) - frame.pts
            encode(frame)
        encode(None)


def copy_span(source: Path, span: Span, out: Path, max_seconds: float, crf: int) -> None:
    """Encodes a part of a video again. It decodes, so call it through `call_isolated`."""
    write_video(out, timed_images(source, span, max_seconds), crf)


def at_frame_rate(images: Iterable[Image], rate: float) -> Iterator[tuple[float, float, Image]]:
    """Gives the images evenly spaced times, for `write_video`."""
    return ((n / rate, (n + 1) / rate, image) for n, image in enumerate(images))
