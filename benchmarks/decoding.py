"""The memory and time that one decoder takes for 4K video at 240 frames a second."""

import sys
import tempfile
from pathlib import Path

import av
import numpy as np

from benchmarks.measure import cost_of
from benchmarks.result import Result
from pipeline.video.decode import Span
from pipeline.video.sampling import read_snippets

FRAME_RATE = 240
SECONDS = 1.7


def _write(path: Path) -> None:
    texture = np.random.default_rng(0).integers(0, 255, (135, 240, 3), np.uint8)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=FRAME_RATE, options={"preset": "ultrafast"})
        stream.width, stream.height = 3840, 2160
        for number in range(round(FRAME_RATE * SECONDS)):
            small = av.VideoFrame.from_ndarray(np.roll(texture, number // 4, axis=1), "rgb24")
            container.mux(stream.encode(small.reformat(3840, 2160, "yuv420p")))
        container.mux(stream.encode())


def run() -> Result:
    rows: list[dict[str, object]] = []
    quality: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as folder:
        _write(video := Path(folder, "fast.mp4"))
        for sampling in ("start", "whole"):
            cost = cost_of("benchmarks.decoding", video, sampling, store=Path(folder))
            quality[f"{sampling}_peak_mb"] = round(1000 * cost.peak_gb)
            rows.append(
                {"Sampling": sampling, "Seconds": cost.seconds, "Peak MB": 1000 * cost.peak_gb}
            )
    return Result(rows, {}, quality)


if __name__ == "__main__":
    for _ in read_snippets(Path(sys.argv[1]), Span(), is_whole=sys.argv[2] == "whole"):
        pass
