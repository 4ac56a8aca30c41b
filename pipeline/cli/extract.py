"""Extract features from videos, one row for each second."""

import os
import sys
from argparse import ArgumentParser
from pathlib import Path

from pipeline.cli import options
from pipeline.errors import UserError


def add_arguments(parser: ArgumentParser) -> None:
    options.add_videos(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--stream",
        action="append",
        default=[],
        dest="names",
        metavar="NAME",
        help="i3d_rgb, i3d_flow, video_model, xclip, dinov2, motion, or a stream of the study; "
        "may be repeated (default: i3d_rgb and i3d_flow)",
    )
    parser.add_argument(
        "-S",
        action="append",
        default=[],
        dest="changes",
        metavar="STREAM.KEY=VALUE",
        help="change a setting, such as i3d_flow.flow=dis or i3d_rgb.weights=PATH",
    )
    parser.add_argument(
        "--per-clip", action="store_true", help="write DIR/STEM_STREAM.npy instead of shards"
    )
    options.add_ray(parser)
    options.add_frame_rate(parser)


def run(
    videos: list[Path],
    out: Path,
    names: list[str],
    changes: list[str],
    per_clip: bool,
    ray: str | None,
    frame_rate: float | None = None,
) -> None:
    from pipeline.compute.cluster import using_ray
    from pipeline.config.params import load_params
    from pipeline.config.study import in_study
    from pipeline.features.shards import PerClipWriter, ShardWriter
    from pipeline.features.streams.quality import SLOWEST_TRUSTED_RATE, too_slow
    from pipeline.features.video_files import STATUS_FILE, choose_streams, extract_videos
    from pipeline.storage.files import is_within
    from pipeline.storage.tables import account, counted, kept
    from pipeline.video.folder import other_files, videos_among

    if out.exists() and not out.is_dir():
        raise UserError(f"--out is '{out}', which is a file. Name a folder.")
    if inside := [path for path in videos if is_within(path, out)]:
        raise UserError(
            f"{inside[0]} lies in --out, which is for features alone. Choose another folder."
        )
    if not in_study():
        os.environ.setdefault("ADVERBS_STORE", str(out.resolve() / ".store"))
    layout = PerClipWriter if per_clip else ShardWriter
    of_study = load_params().streams if in_study() else {}
    settings = choose_streams(names, changes, of_study, out, layout)
    files = videos_among(videos, frame_rate)
    if others := other_files(videos, files):
        print(f"Files not taken for videos: {counted(others)}.", file=sys.stderr)
    with using_ray(ray):
        status = extract_videos(files, frame_rate, settings, out, layout)
    print(f"Clips: {counted(account(status))}; see {out / STATUS_FILE}.", file=sys.stderr)
    if slow := too_slow(kept(status)["frame_rate"]):
        print(f"{slow:,} are under {SLOWEST_TRUSTED_RATE} fps, too slow to trust.", file=sys.stderr)
