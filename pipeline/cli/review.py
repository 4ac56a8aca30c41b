"""adverbs review"""

from itertools import count
from pathlib import Path

import pandas as pd

from pipeline.errors import UserError, unknown
from pipeline.mining.reviews import draw_sheet, sheets_in
from pipeline.storage.schemas import ANNOTATIONS, CLIP_KEY, CLIPS, VERDICTS
from pipeline.storage.spreadsheets import write_csv
from pipeline.storage.tables import kept, records
from pipeline.video import youtube
from pipeline.video.places import file_of

DATA = Path("data")
REVIEWS = DATA / "reviews"


def _watchable(rows: pd.DataFrame, dataset: str) -> pd.DataFrame:
    """Adds where to `watch` each clip. After the download stage, missing clips are left out."""
    if not (clips_file := DATA / "clips" / f"{dataset}.parquet").exists():
        start = rows["start_seconds"].fillna(0).astype(int).astype("str")
        at_start = youtube.WATCH + youtube.id_in(rows["url"]) + "&t=" + start
        return rows.assign(watch=at_start.fillna(rows["url"]))
    clips = kept(CLIPS.read(clips_file))
    files = [c["path"] and str(file_of(c["origin"], c["path"])) for c in records(clips)]
    span = ["start_seconds", "end_seconds"]
    return rows.drop(columns=span).merge(clips[[*CLIP_KEY, *span]].assign(watch=files), on=CLIP_KEY)


def run(dataset: str, rows: int) -> None:
    if rows < 1:
        raise UserError(f"--rows is {rows}. Ask for at least one.")
    if not (DATA / "verdicts.parquet").exists():
        raise UserError("There are no labels yet. In a study, run `dvc repro filter` first.")
    annotations = ANNOTATIONS.read(DATA / "annotations.parquet")
    if dataset not in (names := sorted(annotations["dataset"].unique())):
        raise unknown("The dataset", dataset, names)
    earlier = VERDICTS.read(DATA / "verdicts.parquet")
    sheet = draw_sheet(
        _watchable(annotations[annotations["dataset"] == dataset], dataset), earlier, rows
    )
    if sheet.empty:
        raise UserError(f"Every clip of {dataset} that can be watched has a verdict.")
    taken = {path.stem for path in sheets_in(REVIEWS)}
    path = next(
        REVIEWS / f"{name}.csv" for n in count(1) if (name := f"{dataset}_{n}") not in taken
    )
    write_csv(sheet, path, for_excel=True)
    print(
        f"{path} has {len(sheet)} labels. Set each verdict to right or wrong, and give a wrong "
        "one its correct action or adverb if it has one. Then: dvc repro"
    )
