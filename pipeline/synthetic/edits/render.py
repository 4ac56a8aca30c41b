"""Edits the clips in a folder for each action, and writes a table of the edits' labels."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pyarrow as pa

from pipeline.compute.threads import cores, in_threads
from pipeline.config.params import Edits
from pipeline.errors import BadClipError, UserError
from pipeline.storage.files import file_sha256, fingerprint
from pipeline.storage.spreadsheets import write_csv
from pipeline.storage.tables import account, frame_of, kept
from pipeline.synthetic.edits.manners import MANNERS, Edit, draw_edit, frames_needed
from pipeline.video import youtube
from pipeline.video.decode import Span, isolated, timed_images
from pipeline.video.encode import at_frame_rate, write_video
from pipeline.video.folder import videos_under
from pipeline.video.sampling import frames_without_repeats
from pipeline.video.snippet import SHORT_SIDE_PX, Image

SIDE_PX = 144  # This is about the size of the smallest view, so zooming in adds no blur.
MIN_SOURCE_RATE = 20
TARGET_SOURCE_RATE = 27  # A much faster source is thinned out to about this many frames a second.
SOURCE_SECONDS_PER_SECOND = 3  # The rest of a long source is not read.
_FRAMES_COMPARED = 20
_ANTONYM = {adverb: other for pair in MANNERS for adverb, other in (pair, pair[::-1])}


def _read_source(path: Path, seconds: float) -> tuple[list[Image], float]:
    """The frames of a source's first seconds, and their rate."""
    times, _, images = zip(*isolated(timed_images, path.absolute(), Span(), seconds), strict=True)
    rate = (len(times) - 1) / (times[-1] - times[0] or 1)
    if rate < MIN_SOURCE_RATE:
        raise BadClipError("low_frame_rate", f"{rate:.1f} frames a second, under {MIN_SOURCE_RATE}")
    step = round(rate / TARGET_SOURCE_RATE)
    used = list(images[::step])
    # Repeated frames would show only in slow edits, and so reveal the label.
    starts = range(0, len(used), _FRAMES_COMPARED)
    if any(frames_without_repeats(used[start : start + _FRAMES_COMPARED]) for start in starts):
        raise BadClipError("repeated_frames", "it shows some pictures more than once")
    return used, rate / step


def _frames(footage: list[Image], edit: Edit) -> Iterator[Image]:
    height, width, _ = footage[0].shape
    views = zip(edit.source_frames, edit.view_sides, edit.view_offsets, strict=True)
    for source, side, offset in views:
        # Cut at twice the size and then shrink, so that a wide view gets no jagged edges.
        scale = side * SHORT_SIDE_PX / (2 * SIDE_PX)
        left = width / 2 - SIDE_PX * scale
        top = height / 2 + offset * SHORT_SIDE_PX - SIDE_PX * scale
        matrix = np.array([[scale, 0, left], [0, scale, top]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        view = cv2.warpAffine(footage[source], matrix, (2 * SIDE_PX,) * 2, flags=flags)
        yield np.asarray(cv2.resize(view, (SIDE_PX,) * 2, interpolation=cv2.INTER_AREA), np.uint8)


def _edit_source(settings: Edits, root: Path, out: Path, path: Path) -> list[dict[str, Any]]:
    """Writes one source's edits. Returns a row for each, or one row that says why it has none."""
    sha256 = file_sha256(path)
    action = path.relative_to(root).parts[0].replace("_", " ")
    # These keep all edits of a video, of its copies and of its source on one side of a split.
    links = {"video_id": youtube.id_in_file_name(path.stem) or sha256, "group": sha256}
    source = links | {"source": path.relative_to(root).as_posix(), "action": action}
    try:
        footage, source_rate = _read_source(path, SOURCE_SECONDS_PER_SECOND * settings.seconds)
        rate = source_rate / 2
        frames = round(settings.seconds * rate)
        if len(footage) < frames_needed(frames):
            raise BadClipError("too_short", f"quick edits need {1.5 * settings.seconds:g} s")
    except BadClipError as error:
        return [source | {"dropped": error.reason, "detail": str(error)}]
    rows = []
    for number in range(settings.per_clip):
        name = fingerprint(sha256, action, settings.seed, number)
        edit = draw_edit(frames, rate, len(footage), np.random.default_rng(int(name, 16)))
        write_video(out / f"videos/{name}.mp4", at_frame_rate(_frames(footage, edit), rate))
        label = {"adverb": edit.label, "antonym": _ANTONYM[edit.label]}
        rows.append(source | label | {"file": f"{name}.mp4", "manners": " ".join(edit.adverbs)})
    return rows


def sources_to_edit(root: Path) -> list[Path]:
    paths = videos_under(root)
    if not paths or any(path.parent == root for path in paths):
        raise UserError(f"{root} should hold a folder of videos for each action, named after it.")
    return paths


def render_edits(settings: Edits, root: Path, out: Path) -> dict[str, int]:
    """Writes videos/, labels.csv and sources.csv, and counts the kept and dropped sources."""
    paths = sources_to_edit(root)
    edited = in_threads(
        partial(_edit_source, settings, root, out), paths, cores(), "Editing", "clips"
    )
    columns = ["file", "video_id", "group", "action", "adverb", "antonym", "manners", "source"]
    schema = dict.fromkeys([*columns, "dropped", "detail"], pa.string())
    rows = frame_of((row for source_rows in edited for row in source_rows), schema)
    sources = rows[["source", "dropped", "detail"]].drop_duplicates()
    if kept(rows).empty:
        source, reason, detail = sources.iloc[0]
        raise UserError(
            f"No clip in {root} can be edited. For example, {source} is {reason}: {detail}."
        )
    write_csv(kept(rows)[columns].drop_duplicates("file"), out / "labels.csv")
    write_csv(sources, out / "sources.csv")
    return account(sources)
