"""adverbs extract"""

import os
import sys
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.compute.cluster import using_ray
from pipeline.config.params import Views, load_params
from pipeline.config.study import in_study
from pipeline.errors import UserError, unknown
from pipeline.features.gather import gather_features
from pipeline.features.per_clip import PerClipWriter
from pipeline.features.shards import ShardWriter, not_ours, read_record
from pipeline.features.streams import STREAMS, open_streams
from pipeline.features.streams.imported import Imported
from pipeline.storage.files import is_within, require_writable
from pipeline.storage.schemas import CLIPS
from pipeline.storage.spreadsheets import has_columns, write_csv
from pipeline.storage.tables import SLOWEST_TRUSTED_RATE, account, counted, too_slow
from pipeline.video.folder import other_files, stem_of, videos_among, whole_clip

STATUS_COLUMNS = ["dataset", "clip_id", "dropped", "detail", "frame_rate", "path"]
DEFAULT_STREAMS = ["i3d_rgb", "i3d_flow"]
# A kind with its defaults is a stream by that name, unless the study has one of its own.
BUILT_IN: dict[str, dict[str, Any]] = {kind: {} for kind in STREAMS if kind != "imported"}
BUILT_IN["dinov2"] = {"kind": "image_model"}


def _settings(
    names: list[str], changes: list[str], out: Path, per_clip: bool
) -> dict[str, dict[str, Any]]:
    of_study = load_params().streams if in_study() else {}
    known = BUILT_IN | of_study
    if strange := [name for name in names if name not in known]:
        raise unknown("--stream", strange[0], known)
    chosen = {name: dict(known[name]) for name in names}
    for name in chosen.keys() - of_study.keys() - set(DEFAULT_STREAMS):  # I3D's is the paper's.
        # A folder that already holds this stream goes on as it began.
        earlier = read_record((PerClipWriter if per_clip else ShardWriter).record_file(out, name))
        chosen[name]["sampling"] = earlier.get("sampling", "start") if earlier else "whole"
    for change in changes:
        place, has_value, value = change.partition("=")
        name, _, key = place.removeprefix("streams.").partition(".")
        if not has_value or not key or name not in chosen:
            raise UserError(f"-S is '{change}'. Write STREAM.KEY=VALUE, for {' or '.join(chosen)}.")
        chosen[name][key] = value
    return chosen


def _clips(videos: list[Path], per_clip: bool, frame_rate: float | None) -> pd.DataFrame:
    """A clip is named by its file's stem. In shards, its folder's name is its dataset."""
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for file in videos:
        place = Path(os.path.abspath(file))  # noqa: PTH100  Follows no links.
        dataset = place.parent.name
        row = {"dataset": dataset, "clip_id": stem_of(place)} | whole_clip(file, frame_rate)
        first = rows.setdefault(("" if per_clip else dataset, row["clip_id"]), row)
        if first["sha256"] != row["sha256"]:
            raise UserError(
                f"{first['path']} and {row['path']} would get the same name. Rename one."
            )
    return CLIPS.of(rows.values())


def _refuse_overwriting(out: Path, clips: list[str], streams: list[str], per_clip: bool) -> None:
    """A folder may hold other files, but none under a name that this run would write."""
    if (status := out / "status.csv").exists() and not has_columns(status, STATUS_COLUMNS):
        raise not_ours(status)
    if not per_clip:
        read_record(out / "manifest.json")
    for stream in streams:
        if read_record((PerClipWriter if per_clip else ShardWriter).record_file(out, stream)):
            continue
        if per_clip:
            files = [out / f"{clip}_{stream}.npy" for clip in clips]
        else:
            files = [out / stream / "index.parquet", *(out / stream).glob("[0-9]*.npy")]
        if taken := [file for file in files if file.exists()]:
            raise not_ours(taken[0])


def run(
    videos: list[Path],
    out: Path,
    names: list[str],
    changes: list[str],
    per_clip: bool,
    ray: str | None,
    frame_rate: float | None = None,
) -> None:
    if out.exists() and not out.is_dir():
        raise UserError(f"--out is '{out}', which is a file. Name a folder.")
    for place in videos:
        if is_within(place, out):
            raise UserError(
                f"{place} lies in --out, which is for features alone. Choose another folder."
            )
    if not in_study():
        os.environ.setdefault("ADVERBS_STORE", str(out.resolve() / ".store"))
    settings = _settings(names or DEFAULT_STREAMS, changes, out, per_clip)
    found = videos_among(videos, frame_rate)
    if others := other_files(videos, found):
        print(f"Files not taken for videos: {counted(others)}.", file=sys.stderr)
    clips = _clips(found, per_clip, frame_rate)
    _refuse_overwriting(out, clips["clip_id"].to_list(), list(settings), per_clip)
    require_writable(out)
    streams = open_streams(settings, "the options")
    if imported := [name for name, stream in streams.items() if isinstance(stream, Imported)]:
        raise UserError(f"--stream {imported[0]} is imported, and cannot be extracted.")

    with using_ray(ray):
        no_views = Views(stream=None, draws=1, alone=True)
        status = gather_features(
            clips, streams, no_views, out, PerClipWriter if per_clip else ShardWriter
        )
    write_csv(status.assign(path=clips["path"])[STATUS_COLUMNS], out / "status.csv")
    print(f"Clips: {counted(account(status))}; see {out / 'status.csv'}.", file=sys.stderr)
    if slow := too_slow(status):
        print(f"{slow:,} are under {SLOWEST_TRUSTED_RATE} fps, too slow to trust.", file=sys.stderr)
