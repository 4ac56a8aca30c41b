"""A folder of clips for each action, made into edited videos and a table of their labels."""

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
from pipeline.video.decode import Span, timed_images
from pipeline.video.encode import write_video
from pipeline.video.folder import videos_under
from pipeline.video.isolation import isolated
from pipeline.video.sampling import frames_without_repeats
from pipeline.video.snippet import SHORT_SIDE_PX, Image

SIDE_PX = 144  # About the tightest view's own, so that zooming in brings no blur of enlargement.
LEAST_RATE, USUAL_RATE = 20, 27
SOURCE_SECONDS = 3  # Of a source, for each second of an edit. The rest of a long one is unread.
_ANTONYM = {adverb: other for pair in MANNERS for adverb, other in (pair, pair[::-1])}


def _footage(path: Path, seconds: float) -> tuple[list[Image], float]:
    """The frames and their rate. Repeats among them would show in slow edits alone."""
    times, _, images = zip(*isolated(timed_images, path.absolute(), Span(), seconds), strict=True)
    rate = (len(times) - 1) / (times[-1] - times[0] or 1)
    if rate < LEAST_RATE:
        raise BadClipError("low_frame_rate", f"{rate:.1f} frames a second, of {LEAST_RATE} needed")
    step = round(rate / USUAL_RATE)
    used = list(images[::step])
    if any(frames_without_repeats(used[first : first + 20]) for first in range(0, len(used), 20)):
        raise BadClipError("repeated_frames", "it shows some pictures more than once")
    return used, rate / step


def _frames(footage: list[Image], edit: Edit) -> Iterator[Image]:
    height, width, _ = footage[0].shape
    for source, side, depth in zip(edit.sources, edit.sides, edit.depths, strict=True):
        # Cut at twice the size and then averaged, so that a wide view gets no jagged edges.
        scale = side * SHORT_SIDE_PX / (2 * SIDE_PX)
        left, top = (
            width / 2 - SIDE_PX * scale,
            height / 2 + depth * SHORT_SIDE_PX - SIDE_PX * scale,
        )
        matrix = np.array([[scale, 0, left], [0, scale, top]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        view = cv2.warpAffine(footage[source], matrix, (2 * SIDE_PX,) * 2, flags=flags)
        yield np.asarray(cv2.resize(view, (SIDE_PX,) * 2, interpolation=cv2.INTER_AREA), np.uint8)


def _edit_source(settings: Edits, root: Path, out: Path, path: Path) -> list[dict[str, Any]]:
    content = file_sha256(path)
    action = path.relative_to(root).parts[0].replace("_", " ")
    # These keep all edits of a video, of its copies and of its source on one side of a split.
    links = {"video_id": youtube.id_in_file_name(path.stem) or content, "group": content}
    source = links | {"source": path.relative_to(root).as_posix(), "action": action}
    try:
        footage, source_rate = _footage(path, SOURCE_SECONDS * settings.seconds)
        rate = source_rate / 2
        frames = round(settings.seconds * rate)
        if len(footage) < frames_needed(frames):
            raise BadClipError("too_short", f"quick edits need {1.5 * settings.seconds:g} s")
    except BadClipError as error:
        return [source | {"dropped": error.reason, "detail": str(error)}]
    rows = []
    for number in range(settings.per_clip):
        name = fingerprint(content, action, settings.seed, number)
        edit = draw_edit(frames, rate, len(footage), np.random.default_rng(int(name, 16)))
        timed = (
            (n / rate, (n + 1) / rate, image) for n, image in enumerate(_frames(footage, edit))
        )
        write_video(out / f"videos/{name}.mp4", timed)
        label = {"adverb": edit.label, "antonym": _ANTONYM[edit.label]}
        rows.append(source | label | {"file": f"{name}.mp4", "manners": " ".join(edit.adverbs)})
    return rows


def sources_to_edit(root: Path) -> list[Path]:
    paths = videos_under(root)
    if not paths or any(path.parent == root for path in paths):
        raise UserError(f"{root} should hold a folder of videos for each action, named after it.")
    return paths


def render_edits(settings: Edits, root: Path, out: Path) -> dict[str, int]:
    """Writes videos/, labels.csv and sources.csv, and returns the account of the sources."""
    paths = sources_to_edit(root)
    edited = in_threads(
        partial(_edit_source, settings, root, out), paths, cores(), "Editing", "clips"
    )
    columns = ["file", "video_id", "group", "action", "adverb", "antonym", "manners", "source"]
    schema = dict.fromkeys([*columns, "dropped", "detail"], pa.string())
    rows = frame_of((row for own in edited for row in own), schema)
    sources = rows[["source", "dropped", "detail"]].drop_duplicates()
    if kept(rows).empty:
        source, reason, detail = sources.iloc[0]
        raise UserError(
            f"No clip in {root} can be edited; {source}, for one, is {reason}: {detail}."
        )
    write_csv(kept(rows)[columns].drop_duplicates("file"), out / "labels.csv")
    write_csv(sources, out / "sources.csv")
    return account(sources)
