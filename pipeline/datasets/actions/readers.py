"""Reads action datasets as they are published. A row is one clip and one of its classes."""

import csv
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.config.params import ActionSource
from pipeline.datasets.actions.classes import HEADINGS, numbered_classes, read_classes, words_of
from pipeline.datasets.actions.meva import read_meva
from pipeline.datasets.cells import read_seconds, refuse_mangled
from pipeline.datasets.find_tables import Log, choose_sheets
from pipeline.datasets.joining import join_tables
from pipeline.datasets.label_table import LabelColumns, read_label_table
from pipeline.errors import UserError
from pipeline.storage import assets
from pipeline.storage.files import locate, read_text
from pipeline.storage.schemas import ACTION_ROWS
from pipeline.storage.spreadsheets import read_sheet
from pipeline.storage.tables import drop, kept, records
from pipeline.video import youtube
from pipeline.video.folder import FILE_SCHEME, ClipFolder, videos_under

Row = dict[str, Any]
CLASS_COLUMNS = LabelColumns(["class"], [], {"class": HEADINGS["class"]})
AVA_CLIP_SECONDS = 2  # A clip is centred on its keyframe.


def _in_folder(path: str, action: str, video_id: str | None = None) -> Row:
    clip_id = path.rpartition(".")[0] or path
    return {
        "clip_id": clip_id,
        "video_id": video_id or clip_id,
        "url": FILE_SCHEME + path,
        "action": action,
    }


def _in_any_folder(path: str, action: str, video_id: str) -> Row:
    """A row that finds its file by name alone, as such datasets are often unpacked flat."""
    return _in_folder(path, action, video_id) | {"url": FILE_SCHEME + Path(path).name}


def _on_youtube(video: str, start: float, end: float, action: str) -> Row:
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


def _folders(folder: Path, source: ActionSource) -> Iterator[Row]:
    for name in (video.relative_to(folder) for video in videos_under(folder, source.frame_rate)):
        row = _in_folder(name.as_posix(), name.as_posix().partition("/")[0])
        yield row | {"dropped": None if len(name.parts) > 1 else "no_class"}


def _tables(folder: Path, source: ActionSource, log: Log) -> pd.DataFrame:
    tables = []
    for file in choose_sheets(folder, source.rows, CLASS_COLUMNS, "rows", log):
        table = read_label_table(file, file.relative_to(folder), CLASS_COLUMNS)
        tables.append((table, table.sheet.rows["class"].to_frame("action")))
        log(table.summary())
    if not tables:
        raise UserError(f"{folder} has no table with the columns file and class. Add one.")
    clips = ClipFolder(locate(source.clips), source.frame_rate)
    return ACTION_ROWS.completed(join_tables(tables, clips))


def _kinetics(file: Path, _: ActionSource) -> Iterator[Row]:
    sheet = read_sheet(file, ["youtube_id", "time_start", "time_end", "label"])
    refuse_mangled(sheet, "youtube_id")
    starts, ends = read_seconds(sheet, "time_start", "time_end")
    for row in records(sheet.rows.assign(start=starts, end=ends)):
        yield _on_youtube(row["youtube_id"], row["start"], row["end"], row["label"])


def _ucf101(file: Path, _: ActionSource) -> Iterator[Row]:
    for name in (line.split()[0] for line in _lines(file)):
        if not (parts := re.fullmatch(r"(\w+)/(\w+_g\d+)_c\d+\.\w+", name)):
            raise UserError(f"{file}: '{name}' is not like Archery/v_Archery_g01_c01.avi.")
        yield _in_any_folder(name, parts[1], parts[2])  # A group's clips share a source video.


def _hmdb51(file: Path, _: ActionSource) -> Iterator[Row]:
    """Reads all clips, whichever side the file puts them on, since no class is trained on."""
    action = file.stem.rpartition("_test_split")[0]
    for name in (re.sub(r"\s+\d$", "", line) for line in _lines(file)):
        yield _in_any_folder(f"{action}/{name}", action, name.rpartition(f"_{action}_")[0])


def _rareact(file: Path, _: ActionSource) -> Iterator[Row]:
    sheet = read_sheet(file, ["video_id", "start", "end", "verb", "noun", "annotation"])
    refuse_mangled(sheet, "video_id")
    starts, ends = read_seconds(sheet, "start", "end")
    for row in records(sheet.rows.assign(start=starts, end=ends)):
        action = f"{row['verb']} {row['noun']}"
        clip = _on_youtube(row["video_id"], row["start"], row["end"], action)
        yield clip | {"dropped": None if row["annotation"] == "1" else "negative"}


def _ava(file: Path, source: ActionSource) -> Iterator[Row]:
    if not source.classes:
        raise UserError("AVA's classes are numbers. Set `classes` to its .pbtxt list of them.")
    names = numbered_classes(_classes_file(source))
    lines = (re.sub("[\t;]", ",", line) for line in _lines(file))
    for number, cells in enumerate(csv.reader(lines), 1):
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
READERS: dict[str, tuple[Callable[[Path, ActionSource], Iterator[Row]], str | None]] = {
    "folders": (_folders, None),
    "kinetics": (_kinetics, "train.csv"),
    "ucf101": (_ucf101, "*list01.txt"),
    "hmdb51": (_hmdb51, "*_test_split1.txt"),
    "rareact": (_rareact, "rareact.csv"),
    "ava": (_ava, "ava_val_v*.csv"),
    "meva": (read_meva, "**/*[.-]activities.yml"),
}


def _classes_file(source: ActionSource) -> Path:
    return assets.existing(f"{source.labels}/{source.classes}", "`classes`, within `labels`,")


def _read_rows(source: ActionSource, log: Log) -> pd.DataFrame:
    folder = assets.existing(source.labels, "`labels`")
    if source.format == "table":
        return _tables(folder, source, log)
    reader, default_files = READERS[source.format]
    if default_files is None:
        return ACTION_ROWS.of(reader(folder, source))
    patterns = source.rows or [default_files]
    files = [file for pattern in patterns for file in sorted(folder.glob(pattern))]
    return ACTION_ROWS.of(row for file in files for row in reader(file, source))


def read_actions(source: ActionSource, log: Log = print) -> tuple[pd.DataFrame, dict[str, str]]:
    """Returns an ACTION_ROWS table with no `dataset`, and the text of each class that is kept."""
    if (rows := _read_rows(source, log)).empty:
        if source.format == "folders":
            raise UserError(f"{source.labels} has no videos.")
        raise UserError(f"{source.labels} has no {source.format} rows. Set `rows` to their file.")

    # One class may be typed in several ways. The first of them becomes its name.
    words = {name: words_of(name) for name in rows["action"].unique()}
    name_of_words = {words[name]: name for name in reversed(words)}
    rows["action"] = rows["action"].map(words).map(name_of_words)

    if source.classes:
        listed = read_classes(_classes_file(source))
        text_of_words = {words_of(name): text for name, text in listed.items()}
        texts = {name: text_of_words[w] for w, name in name_of_words.items() if w in text_of_words}
    else:
        texts = {name: words[name] for name in name_of_words.values()}

    is_repeated = rows.duplicated(["clip_id", "action", "dropped", "split"])
    rows = drop(rows, ~rows["action"].isin(texts), "class_not_listed")
    rows = drop(rows, is_repeated, "repeated")
    return rows, {name: texts[name] for name in sorted(kept(rows)["action"].unique())}
