"""`adverbs extract` from start to finish: time and memory as videos get longer and more."""

import tempfile
from pathlib import Path

import av

from benchmarks.measure import cost_of, i3d_weights, real_data
from benchmarks.result import Result
from pipeline.storage.schemas import FEATURE_INDEX

HOUR_SECONDS = 3600


def _looped(source: Path, out: Path) -> Path:
    """Writes an hour of video by repeating the packets of `source`."""
    with av.open(source) as short, av.open(out, "w") as long:
        video = short.streams.video[0]
        stream = long.add_stream_from_template(video)
        ticks = video.duration or 0
        for loop in range(int(HOUR_SECONDS / (ticks * (video.time_base or 0))) + 1):
            short.seek(0)
            for packet in short.demux(video):
                if packet.pts is not None and packet.dts is not None:
                    packet.pts += loop * ticks
                    packet.dts += loop * ticks
                    packet.stream = stream
                    long.mux(packet)
    return out


def run() -> Result:
    videos = sorted((real_data() / "videos/kinetics").glob("*/*.mp4"))
    weights = i3d_weights()
    rows: list[dict[str, object]] = []
    quality = {}
    with tempfile.TemporaryDirectory() as folder:
        hour = _looped(videos[0], Path(folder, "hour.mp4"))
        cases = {
            "one_clip": (videos[:1], list(weights)),
            "one_clip_rgb": (videos[:1], ["i3d_rgb"]),
            "an_hour_rgb": ([hour], ["i3d_rgb"]),
            "one_clip_motion": (videos[:1], ["motion"]),
            "all_clips_motion": (videos, ["motion"]),
        }
        for case, (files, streams) in cases.items():
            out = Path(folder, case)
            options = [f"--stream={name}" for name in streams]
            options += [f"-S{name}.weights={weights[name]}" for name in streams if name in weights]
            cost = cost_of(
                "pipeline.cli", "extract", *files, "--out", out, *options, store=out / "store"
            )
            filmed = int(FEATURE_INDEX.read(out / streams[0] / "index.parquet")["rows"].sum())
            rows.append({"Case": case, "Seconds of video": filmed, "Seconds": cost.seconds})
            quality[f"{case}_peak_gb"] = round(cost.peak_gb, 2)
    return Result(rows, {}, quality)
