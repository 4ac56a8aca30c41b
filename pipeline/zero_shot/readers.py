"""Action datasets as they are published. A row is one clip and one of its classes."""

import csv
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from pipeline import assets, youtube
from pipeline.errors import UserError
from pipeline.files import read_text
from pipeline.labels import read_seconds, refuse_mangled
from pipeline.params import ActionSource
from pipeline.sheets import read_sheet
from pipeline.tables import ACTION_ROWS
from pipeline.video.folder import FILE_SCHEME, videos_under
from pipeline.zero_shot.classes import HEADINGS, numbered_classes, read_classes, words_of
from pipeline.zero_shot.meva import read_meva

Rows = Iterator[dict[str, Any]]
AVA_CLIP_SECONDS = 2  # Round each keyframe.


def _in_folder(name: str, action: str, video_id: str) -> dict[str, Any]:
    clip_id = name.rpartition(".")[0] or name
    return {"clip_id": clip_id, "video_id": video_id, "url": FILE_SCHEME + name, "action": action}


def _source_of(name: str, source: ActionSource) -> str:
    """A YouTube id holds across folders, but each class may have a 1.mp4 or a video_00001.mp4."""
    found = re.fullmatch(rf"(?![A-Za-z_]*\d+$)({youtube.ID})(_\d+_\d+)?", Path(name).stem)
    return found[1] if found else f"{source.clips}/{name}"


def _on_youtube(video: str, start: float, end: float, action: str) -> dict[str, Any]:
    return {
        "clip_id": f"{video}_{round(start):06d}_{round(end):06d}",
        "video_id": video,
        "url": youtube.WATCH + video,
        "start_seconds": start,
        "end_seconds": end,
        "action": action,
    }


def _lines(file: Path) -> Iterator[str]:
    return filter(None, map(str.strip, read_text(file).splitlines()))


def _folders(folder: Path, source: ActionSource) -> Rows:
    for name in (video.relative_to(folder) for video in videos_under(folder)):
        row = _in_folder(name.as_posix(), name.parts[0], _source_of(name.as_posix(), source))
        yield row | ({"dropped": "no_class"} if len(name.parts) == 1 else {})


def _table(file: Path, source: ActionSource) -> Rows:
    headings = HEADINGS | {"file": ["file", "filename", "path"], "video": ["video_id", "video"]}
    sheet = read_sheet(file, ["file", "class"], ["start", "end", "video"], headings)
    start, end = read_seconds(sheet, "start", "end")
    sheet.refuse(start.is_null() != end.is_null(), "end", "leaves half a span")
    sheet.refuse((start < 0) | (end <= start), "end", "is not after a start of 0 or more")
    for name, action, video, *span in sheet.rows.select(
        "file", "class", "video", start, end
    ).rows():
        path = name.replace("\\", "/")
        row = _in_folder(path, action, video or _source_of(path, source))
        if span[0] is not None:
            row["clip_id"] += "_{:g}_{:g}".format(*span)
        yield row | {"start_seconds": span[0], "end_seconds": span[1]}


def _kinetics(file: Path, _: ActionSource) -> Rows:
    sheet = read_sheet(file, ["youtube_id", "time_start", "time_end", "label"])
    refuse_mangled(sheet, "youtube_id")
    for row in sheet.rows.select(
        "youtube_id", *read_seconds(sheet, "time_start", "time_end"), "label"
    ).rows():
        yield _on_youtube(*row)


def _ucf101(file: Path, _: ActionSource) -> Rows:
    for name in (line.split()[0] for line in _lines(file)):
        if not (parts := re.fullmatch(r"(\w+)/(\w+_g\d+)_c\d+\.\w+", name)):
            raise UserError(f"{file}: '{name}' is not like Archery/v_Archery_g01_c01.avi.")
        yield _in_folder(name, parts[1], video_id=parts[2])  # A group is cut from one video.


def _hmdb51(file: Path, _: ActionSource) -> Rows:
    """All of its clips, whatever their flag: none of its classes is trained on."""
    action = file.stem.rpartition("_test_split")[0]
    for name in (re.sub(r"\s+\d$", "", line) for line in _lines(file)):
        yield _in_folder(f"{action}/{name}", action, video_id=name.rpartition(f"_{action}_")[0])


def _rareact(file: Path, _: ActionSource) -> Rows:
    sheet = read_sheet(file, ["video_id", "start", "end", "verb", "noun", "annotation"])
    refuse_mangled(sheet, "video_id")
    span, action = read_seconds(sheet, "start", "end"), pl.format("{} {}", "verb", "noun")
    for *row, annotation in sheet.rows.select("video_id", *span, action, "annotation").rows():
        yield _on_youtube(*row) | ({} if annotation == "1" else {"dropped": "negative"})


def _ava(file: Path, source: ActionSource) -> Rows:
    if not source.classes:
        raise UserError("AVA's classes are numbers. Set `classes` to its .pbtxt list of them.")
    names = numbered_classes(_classes_file(source))
    for number, cells in enumerate(
        csv.reader(re.sub("[\t;]", ",", line) for line in _lines(file)), 1
    ):
        if len(cells) == 2:
            continue  # A keyframe with nobody in it.
        try:
            second, *box, action = map(float, cells[1:7])
            left, top, right, bottom = box
        except ValueError as error:
            layout = "video, second, x1, y1, x2, y2, action"
            raise UserError(f"{file}, row {number}: this is not {layout}.") from error
        start, end = max(second - AVA_CLIP_SECONDS / 2, 0), second + AVA_CLIP_SECONDS / 2
        row = _on_youtube(cells[0], start, end, names.get(int(action), cells[6]))
        row |= {"clip_id": "_".join([row["clip_id"], *(f"{edge:.3f}" for edge in box)]), "box": box}
        if int(action) not in names:
            row["dropped"] = "class_not_listed"
        elif not (left < right and top < bottom):
            row["dropped"] = "bad_box"
        yield row


# Each format's reader, and the files of `labels` that it reads unless `rows` names others.
READERS: dict[str, tuple[Callable[[Path, ActionSource], Rows], str | None]] = {
    "folders": (_folders, None),
    "table": (_table, "*.csv"),
    "kinetics": (_kinetics, "train.csv"),
    "ucf101": (_ucf101, "*list01.txt"),
    "hmdb51": (_hmdb51, "*_test_split1.txt"),
    "rareact": (_rareact, "rareact.csv"),
    "ava": (_ava, "ava_val_v*.csv"),
    "meva": (read_meva, "**/*.activities.yml"),
}


def _classes_file(source: ActionSource) -> Path:
    return assets.existing(f"{source.labels}/{source.classes}", "`classes`, within `labels`,")


def read_actions(source: ActionSource) -> tuple[pl.DataFrame, dict[str, str]]:
    """An ACTION_ROWS table with no `dataset`, and the text of each class that has a kept row."""
    (reader, usual), folder = READERS[source.format], assets.existing(source.labels, "`labels`")
    pattern = source.rows or usual
    files = sorted(folder.glob(pattern)) if usual and pattern else [folder]
    rows = ACTION_ROWS.of(row for file in files for row in reader(file, source))
    if rows.is_empty():
        lacking = f"{pattern} with rows. Set `rows` to their file" if usual else "videos"
        raise UserError(f"{folder} has no {lacking}.")
    # One class may be typed in several ways.
    spelling = {
        words_of(name): name for name in reversed(rows["action"].unique(maintain_order=True))
    }
    rows = rows.with_columns(
        pl.col("action").replace({name: spelling[words_of(name)] for name in set(rows["action"])})
    )
    listed = read_classes(_classes_file(source)) if source.classes else {}
    text_of = {words_of(name): text for name, text in listed.items()} or {w: w for w in spelling}
    texts = {name: text_of[words] for words, name in spelling.items() if words in text_of}
    is_first = pl.struct("clip_id", "action", "dropped").is_first_distinct()
    reason = pl.when(~pl.col("action").is_in(list(texts))).then(pl.lit("class_not_listed"))
    rows = rows.with_columns(
        dropped=pl.coalesce("dropped", reason.when(~is_first).then(pl.lit("repeated")))
    )
    return rows, {
        name: texts[name]
        for name in sorted(set(rows.filter(pl.col("dropped").is_null())["action"]))
    }
