"""Draws a sheet of a dataset's labels for a person to check."""

from itertools import count
from pathlib import Path

import pandas as pd

from pipeline import paths
from pipeline.datasets.guesses import CORRECTIONS
from pipeline.errors import UserError, unknown
from pipeline.mining.verdicts import label_keys, sheets_in
from pipeline.storage.schemas import ANNOTATIONS, CLIPS, VERDICTS
from pipeline.storage.spreadsheets import write_csv
from pipeline.storage.tables import kept, labelled, records
from pipeline.video import youtube
from pipeline.video.clips import file_of

_SPAN = ["start_seconds", "end_seconds"]
_COLUMNS = ["key", "clip_id", "watch", *_SPAN, "caption", "action", "adverb", "verdict"]


def _with_place_to_watch(rows: pd.DataFrame, dataset: str) -> pd.DataFrame:
    """Adds an address or file as `watch`. After the download stage, missing clips are left out."""
    if not paths.clips_file(dataset).exists():
        start = rows["start_seconds"].fillna(0).astype(int).astype("str")
        on_youtube = youtube.WATCH + youtube.id_in(rows["url"]) + "&t=" + start
        return rows.assign(watch=on_youtube.fillna(rows["url"]))
    clips = kept(CLIPS.read(paths.clips_file(dataset)))
    files = [clip["path"] and str(file_of(clip["origin"], clip["path"])) for clip in records(clips)]
    places = clips[["clip_id", *_SPAN]].assign(watch=files)
    return rows.drop(columns=_SPAN).merge(places, on="clip_id")


def write_review_sheet(dataset: str, max_rows: int) -> tuple[Path, int]:
    """Samples labels from clips that have no verdict. Returns the new file and its row count."""
    if not paths.VERDICTS_FILE.exists():
        raise UserError("There are no labels yet. In a study, run `dvc repro filter` first.")
    annotations = ANNOTATIONS.read(paths.ANNOTATIONS_FILE)
    if dataset not in (names := sorted(annotations["dataset"].unique())):
        raise unknown("The dataset", dataset, names)
    verdicts = VERDICTS.read(paths.VERDICTS_FILE)
    checked = verdicts.loc[verdicts["dataset"] == dataset, "clip_id"]
    rows = labelled(annotations[annotations["dataset"] == dataset])
    rows = _with_place_to_watch(rows[~rows["clip_id"].isin(checked)], dataset)
    if rows.empty:
        raise UserError(f"Every clip of {dataset} that can be watched has a verdict.")
    # Keys are hashes, so their order is random.
    rows = rows.assign(key=label_keys(rows)).drop_duplicates("key").sort_values("key")
    sheet = rows.head(max_rows).reindex(columns=[*_COLUMNS, *CORRECTIONS])

    taken = {path.stem for path in sheets_in(paths.REVIEWS_DIR)}
    number = next(number for number in count(1) if f"{dataset}_{number}" not in taken)
    path = paths.REVIEWS_DIR / f"{dataset}_{number}.csv"
    write_csv(sheet, path, for_excel=True)
    return path, len(sheet)
