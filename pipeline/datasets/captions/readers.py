"""Any supported caption file, or a folder of them, as a CAPTIONS table."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from pipeline.config.params import Dataset
from pipeline.datasets.captions import subtitles
from pipeline.datasets.captions.cues import is_from_whisper
from pipeline.datasets.captions.native import is_native, read_native
from pipeline.datasets.captions.table import ADVERB_COLUMNS, labels_in
from pipeline.datasets.choice import Say, choose_sheets, listed, tables_among
from pipeline.datasets.joining import join_tables
from pipeline.datasets.label_table import read_label_table
from pipeline.datasets.published import read_annotations
from pipeline.errors import UserError
from pipeline.storage.assets import existing
from pipeline.storage.schemas import CAPTIONS
from pipeline.storage.spreadsheets import TABLE_SUFFIXES
from pipeline.storage.tables import counted, drop, kept, records
from pipeline.video.folder import ClipFolder, files_under

# Real captions stay under 500 characters, and the parser's memory grows with length.
MAX_CAPTION_CHARACTERS = 5000

_SUFFIXES = {
    **dict.fromkeys(["vatex", "msrvtt", "activitynet"], frozenset({".json"})),
    "subtitles": subtitles.SUFFIXES,
    "table": TABLE_SUFFIXES,
}
_SUFFIXES["auto"] = frozenset().union(*_SUFFIXES.values())


def _layout_of(file: Path, layout: str) -> str:
    """`auto` remains for JSON, whose layout goes by its shape."""
    suffix = file.suffix.lower()
    if layout == "auto" and is_from_whisper(file):
        return "subtitles"
    if layout != "auto" or suffix == ".json":
        return layout
    if suffix not in _SUFFIXES[layout] | {".txt"}:
        raise UserError(f"{file} is none of {', '.join(sorted(_SUFFIXES[layout]))}. Convert it.")
    return "subtitles" if suffix in subtitles.SUFFIXES else "table"


def caption_files(folder: Path, dataset: Dataset, name: str, say: Say) -> list[Path]:
    """Subtitles at any depth, JSON at the top, and the tables that are chosen."""
    files = [
        file for file in files_under(folder) if file.suffix.lower() in _SUFFIXES[dataset.format]
    ]
    spoken = [
        f
        for f in files
        if f.suffix.lower() in subtitles.SUFFIXES
        or (dataset.format == "auto" and is_from_whisper(f))
    ]
    files = sorted(set(files) - set(spoken))
    documents = [
        file
        for file in files
        if file.suffix.lower() == ".json"
        and file.parent == folder
        and not file.name.endswith(".info.json")  # From yt-dlp.
    ]
    chosen = [file for file in documents if dataset.format != "auto" or is_native(file)]
    if unrelated := sorted(set(documents) - set(chosen)):
        say(f"Not read, since they are not captions: {listed(unrelated, folder)}.")
    chosen += subtitles.one_for_each_video(spoken, folder)
    if repeats := sorted(set(spoken) - set(chosen)):
        say(f"Not read, since their videos have other subtitles: {listed(repeats, folder)}.")
    if dataset.format in ("auto", "table"):
        setting = f"datasets.{name}.sheets"
        chosen += choose_sheets(
            folder, dataset.sheets, ADVERB_COLUMNS, setting, say, besides=spoken
        )
    # With nothing else to read, a file that was passed over gets to say what is wrong with it.
    return sorted(chosen) or [*tables_among(files), *documents][:1]


def _checked(table: pd.DataFrame) -> pd.DataFrame:
    """Collapses white space in the captions, and drops the rows that cannot be used."""
    text = table["caption"].map(lambda caption: " ".join(caption.split()), na_action="ignore")
    table = table.assign(caption=text.astype("str"))
    length = table["caption"].str.len().where(table["action"].isna())  # Labels need no caption.
    start, end = table["start_seconds"], table["end_seconds"]
    table = drop(table, table["video_id"].isna(), "clip_not_listed")
    table = drop(table, (start < 0) | (end <= start), "bad_span")
    table = drop(table, length == 0, "empty")
    return drop(table, length > MAX_CAPTION_CHARACTERS, "too_long")


def read_by_file(
    dataset: Dataset, name: str, say: Say, clips: ClipFolder | None = None, use_labels: bool = True
) -> Iterator[pd.DataFrame]:
    """CAPTIONS tables with no `dataset`: one for each file, but one for all label tables."""
    path = existing(dataset.captions, f"datasets.{name}.captions")
    folder = path if path.is_dir() else path.parent
    rows, sheets, cues = 0, [], Counter[str]()
    for file in caption_files(path, dataset, name, say) if path.is_dir() else [path]:
        layout, relative = _layout_of(file, dataset.format), file.relative_to(folder)
        if layout == "table":
            sheet = read_label_table(file, relative, ADVERB_COLUMNS, dataset.youtube_ids)
            sheets.append((sheet, labels_in(sheet.sheet, use_labels)))
            rows += len(sheet.clips)
            say(sheet.summary())
            continue
        if layout == "subtitles":
            table = CAPTIONS.of(subtitles.read_subtitles(file, relative, dataset.youtube_ids, cues))
        else:
            table = read_native(file, layout)
        rows += len(table)
        yield _checked(table)
    if cues:
        say(f"Subtitles: {counted(cues)}.")
    if not rows:
        kinds = ", ".join(sorted(_SUFFIXES[dataset.format]))
        raise UserError(f"{path} holds no captions. Name a file ({kinds}), or a folder of them.")
    if sheets:
        yield _checked(CAPTIONS.completed(join_tables(sheets, clips)))


def _without_absent(captions: pd.DataFrame, clips: ClipFolder, name: str) -> pd.DataFrame:
    names = records(captions[["clip_id", "video_id", "url"]].drop_duplicates())
    present = [
        n["clip_id"] for n in names if clips.video(*n.values()) or clips.arrays(n["clip_id"])
    ]
    captions = drop(captions, ~captions["clip_id"].isin(present), "not_in_folder")
    if kept(captions).empty:
        example = captions["clip_id"].iloc[0]
        raise UserError(
            f"No file in {clips.root} is named after a clip, such as {example}.mp4. "
            f"Correct datasets.{name}.clips."
        )
    return captions


def read_dataset(dataset: Dataset, name: str, say: Say = print) -> pd.DataFrame:
    """The `annotations` format is a folder of ready labels, which are kept as they are."""
    clips = ClipFolder(existing(dataset.clips, f"datasets.{name}.clips"), dataset.frame_rate)
    if dataset.format == "annotations":
        folder = existing(dataset.captions, f"datasets.{name}.captions")
        table = CAPTIONS.completed(read_annotations(folder))
    else:
        table = pd.concat(read_by_file(dataset, name, say, clips), ignore_index=True)
    table = table.assign(dataset=name)
    return _without_absent(table, clips, name) if dataset.missing_clips == "ignore" else table
