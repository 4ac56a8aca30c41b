"""adverbs review"""

from itertools import count
from pathlib import Path

import polars as pl

from pipeline.errors import UserError, unknown
from pipeline.mining.reviews import draw_sheet, sheets_in
from pipeline.storage.schemas import ANNOTATIONS, CLIP_KEY, CLIPS, VERDICTS
from pipeline.storage.spreadsheets import write_csv
from pipeline.storage.tables import kept
from pipeline.video import youtube
from pipeline.video.places import file_of

DATA = Path("data")
REVIEWS = DATA / "reviews"


def _watchable(rows: pl.DataFrame, dataset: str) -> pl.DataFrame:
    """Adds where to `watch` each clip. After the download stage, missing clips are left out."""
    if not (clips_file := DATA / "clips" / f"{dataset}.parquet").exists():
        url, start = pl.col("url"), pl.col("start_seconds").fill_null(0).cast(int).cast(str)
        at_start = youtube.WATCH + youtube.id_in(url) + "&t=" + start
        return rows.with_columns(watch=pl.coalesce(at_start, url))
    clips = kept(CLIPS.read(clips_file))
    places = [
        path and str(file_of(origin, path)) for origin, path in clips["origin", "path"].rows()
    ]
    span = ["start_seconds", "end_seconds"]
    files = clips.select(*CLIP_KEY, *span, watch=pl.Series(places, dtype=pl.String))
    return rows.drop(span).join(files, CLIP_KEY, maintain_order="left")


def run(dataset: str, rows: int) -> None:
    if rows < 1:
        raise UserError(f"--rows is {rows}. Ask for at least one.")
    if not (DATA / "verdicts.parquet").exists():
        raise UserError("There are no labels yet. In a study, run `dvc repro filter` first.")
    annotations = ANNOTATIONS.read(DATA / "annotations.parquet")
    if dataset not in annotations["dataset"]:
        raise unknown("The dataset", dataset, annotations["dataset"].unique().sort())
    earlier = VERDICTS.read(DATA / "verdicts.parquet")
    sheet = draw_sheet(_watchable(annotations.filter(dataset=dataset), dataset), earlier, rows)
    if sheet.is_empty():
        raise UserError(f"Every clip of {dataset} that can be watched has a verdict.")
    taken = {path.stem for path in sheets_in(REVIEWS)}
    path = next(
        REVIEWS / f"{name}.csv" for n in count(1) if (name := f"{dataset}_{n}") not in taken
    )
    write_csv(sheet, path, for_excel=True)
    print(
        f"{path} has {sheet.height} labels. Set each verdict to right or wrong, and give a wrong "
        "one its correct action or adverb if it has one. Then: dvc repro"
    )
