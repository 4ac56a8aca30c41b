"""Reads any supported caption file, or a folder of them, as a CAPTIONS table."""

from collections import Counter
from itertools import groupby
from pathlib import Path

import pandas as pd

from pipeline import paths
from pipeline.config.params import Dataset
from pipeline.datasets.captions import subtitles
from pipeline.datasets.captions.cues import is_from_whisper
from pipeline.datasets.captions.native import is_native, read_native
from pipeline.datasets.captions.table import ADVERB_COLUMNS, labels_in
from pipeline.datasets.find_tables import Log, choose_sheets, listed, rounds_in, tables_among
from pipeline.datasets.joining import join_tables
from pipeline.datasets.label_table import read_label_table
from pipeline.datasets.published import read_annotations
from pipeline.errors import UserError
from pipeline.storage.assets import existing
from pipeline.storage.files import locate
from pipeline.storage.schemas import CAPTIONS, CLIPS
from pipeline.storage.spreadsheets import TABLE_SUFFIXES
from pipeline.storage.tables import counted, drop, kept, records
from pipeline.video.folder import ClipFolder, files_under, videos_under

# Real captions stay under 500 characters, and the parser's memory grows with length.
MAX_CAPTION_CHARACTERS = 5000

_SUFFIXES = {
    **dict.fromkeys(["vatex", "msrvtt", "activitynet"], frozenset({".json"})),
    "subtitles": subtitles.SUFFIXES,
    "table": TABLE_SUFFIXES,
}
_SUFFIXES["auto"] = frozenset().union(*_SUFFIXES.values())


def _is_subtitles(file: Path, layout: str) -> bool:
    return file.suffix.lower() in subtitles.SUFFIXES or (layout == "auto" and is_from_whisper(file))


def _layout_of(file: Path, layout: str, is_subtitles: bool) -> str:
    """Resolves the layout `auto`, except for JSON, whose content decides when it is read."""
    if layout != "auto":
        return layout
    if is_subtitles:
        return "subtitles"
    if file.suffix.lower() not in _SUFFIXES["auto"] | {".txt"}:
        raise UserError(f"{file} is none of {', '.join(sorted(_SUFFIXES['auto']))}. Convert it.")
    return "auto" if file.suffix.lower() == ".json" else "table"


def _choose_files(folder: Path, dataset: Dataset, name: str, log: Log) -> dict[Path, str]:
    """Returns the layout of each file to read: any subtitles, top-level JSON and chosen tables."""
    layout = dataset.format
    files = [file for file in files_under(folder) if file.suffix.lower() in _SUFFIXES[layout]]
    spoken = {file for file in files if _is_subtitles(file, layout)}
    files = sorted(set(files) - spoken)
    json_files = [
        file
        for file in files
        if file.suffix.lower() == ".json"
        and file.parent == folder
        and not file.name.endswith(".info.json")  # yt-dlp writes these beside its videos.
    ]
    chosen = [file for file in json_files if layout != "auto" or is_native(file)]
    if unrelated := sorted(set(json_files) - set(chosen)):
        log(f"Not read, since they are not captions: {listed(unrelated, folder)}.")
    chosen += subtitles.one_for_each_video(sorted(spoken), folder)
    if repeats := sorted(spoken - set(chosen)):
        log(f"Not read, since their videos have other subtitles: {listed(repeats, folder)}.")
    if layout in ("auto", "table"):
        setting = f"datasets.{name}.sheets"
        chosen += choose_sheets(folder, dataset.sheets, ADVERB_COLUMNS, setting, log, spoken)
        chosen += rounds_in(folder)
    # If nothing was chosen, reading a rejected file gives an error that says what is wrong with it.
    chosen = sorted(set(chosen)) or [*tables_among(files), *json_files][:1]
    return {file: _layout_of(file, layout, file in spoken) for file in chosen}


def _drop_unusable(table: pd.DataFrame) -> pd.DataFrame:
    """Collapses white space in the captions, and drops the rows that cannot be used."""
    text = table["caption"].map(lambda caption: " ".join(caption.split()), na_action="ignore")
    table = table.assign(caption=text.astype("str"))
    length = table["caption"].str.len().where(table["action"].isna())  # Labels need no caption.
    start, end = table["start_seconds"], table["end_seconds"]
    table = drop(table, table["video_id"].isna(), "clip_not_listed")
    table = drop(table, (start < 0) | (end <= start), "bad_span")
    table = drop(table, length == 0, "empty")
    return drop(table, length > MAX_CAPTION_CHARACTERS, "too_long")


def read_caption_files(
    dataset: Dataset, name: str, log: Log, clips: ClipFolder | None = None, use_labels: bool = True
) -> pd.DataFrame:
    """Returns a CAPTIONS table with no `dataset`. The rows of label tables come last."""
    path = existing(dataset.captions, f"datasets.{name}.captions")
    if path.is_dir():
        folder = path
        layouts = _choose_files(folder, dataset, name, log)
    else:
        folder = path.parent
        layouts = {path: _layout_of(path, dataset.format, _is_subtitles(path, dataset.format))}

    parts = [CAPTIONS.of([])]
    tables = []
    cue_counts = Counter[str]()
    for layout, files in groupby(layouts, layouts.get):
        if layout == "subtitles":
            parts.append(subtitles.read_subtitles(files, folder, dataset.youtube_ids, cue_counts))
        elif layout == "table":
            for file in files:
                relative = file.relative_to(folder)
                table = read_label_table(file, relative, ADVERB_COLUMNS, dataset.youtube_ids)
                tables.append((table, labels_in(table.sheet, use_labels)))
                log(table.summary())
        else:
            parts += [read_native(file, layouts[file]) for file in files]
    if cue_counts:
        log(f"Subtitles: {counted(cue_counts)}.")
    if tables:
        parts.append(CAPTIONS.completed(join_tables(tables, clips)))
    captions = pd.concat(parts, ignore_index=True)
    if captions.empty:
        kinds = ", ".join(sorted(_SUFFIXES[dataset.format]))
        raise UserError(f"{path} holds no captions. Name a file ({kinds}), or a folder of them.")
    return _drop_unusable(captions)


def _drop_absent_clips(captions: pd.DataFrame, clips: ClipFolder, name: str) -> pd.DataFrame:
    present = [
        clip["clip_id"]
        for clip in records(captions[["clip_id", "video_id", "url"]].drop_duplicates())
        if clips.video(*clip.values()) or clips.arrays(clip["clip_id"])
    ]
    captions = drop(captions, ~captions["clip_id"].isin(present), "not_in_folder")
    if kept(captions).empty:
        example = captions["clip_id"].iloc[0]
        raise UserError(
            f"No file in {clips.root} is named after a clip, such as {example}.mp4. "
            f"Correct datasets.{name}.clips."
        )
    return captions


def read_dataset(dataset: Dataset, name: str, log: Log = print) -> pd.DataFrame:
    """Returns a dataset's CAPTIONS table. Labels in the `annotations` format are not changed."""
    clips = ClipFolder(existing(dataset.clips, f"datasets.{name}.clips"), dataset.frame_rate)
    if dataset.format == "annotations":
        folder = existing(dataset.captions, f"datasets.{name}.captions")
        table = CAPTIONS.completed(read_annotations(folder))
    else:
        table = read_caption_files(dataset, name, log, clips)
    if (table["dropped"] == "unchecked").all():
        raise UserError(
            f"{dataset.captions} holds only a model's guesses. Set the verdict of some rows to "
            "right or wrong, since only those count as labels."
        )
    table = table.assign(dataset=name)
    return _drop_absent_clips(table, clips, name) if dataset.missing_clips == "ignore" else table


def refuse_losing_features(dataset: Dataset, name: str) -> None:
    """Stops a rerun that would delete features, as in a clone that has labels but no videos."""
    clips = CLIPS.read_or_empty(paths.clips_file(name))
    earlier_files = clips.loc[clips["origin"] == "folder", "path"].dropna()
    had_videos = any(Path(file).is_relative_to(dataset.clips) for file in earlier_files)
    if had_videos and not videos_under(locate(dataset.clips), dataset.frame_rate):
        raise UserError(
            f"{dataset.clips} no longer holds any video. To train on the stored features, run "
            f"`dvc checkout`, then `dvc repro --downstream split`. To do without those videos, "
            f"delete {paths.clips_file(name)}."
        )
