"""Reads a zero-shot task's datasets, parts its classes and gets its clips."""

import pandas as pd

from pipeline import paths
from pipeline.compute.cluster import using_ray
from pipeline.config.params import Params
from pipeline.storage.schemas import ACTION_ROWS, CLASSES, CLIP_KEY, CLIPS
from pipeline.storage.spreadsheets import write_csv
from pipeline.storage.tables import account, counted, kept
from pipeline.video.clips import missing_files, obtain_clips
from pipeline.zero_shot.split import keep_sides_apart, split_classes
from stages import run


def main(params: Params, name: str) -> None:
    settings, out = params.zero_shot[name], paths.ZERO_SHOT_DIR / name / "classes"
    rows, classes = split_classes(settings)
    clips = []
    for side, source in {"train": settings.train, "test": settings.test}.items():
        with using_ray(params.ray):
            obtained = obtain_clips(kept(rows), side, source.as_dataset, params.download)
        write_csv(obtained.status, status_file := out / f"downloads_{side}.csv")
        obtained.check(params.download, status_file)
        clips.append(obtained.clips.drop(columns="box"))
    boxes = kept(rows).drop_duplicates(CLIP_KEY)[[*CLIP_KEY, "box"]]
    found = pd.concat(clips).merge(boxes, on=CLIP_KEY)
    rows, classes = keep_sides_apart(rows, classes, found, settings)
    print(f"Rows: {counted(account(rows))}. {missing_files(found)}")
    CLIPS.write(
        found.merge(kept(rows)[CLIP_KEY].drop_duplicates(), on=CLIP_KEY), out / "clips.parquet"
    )
    ACTION_ROWS.write(rows, out / "rows.parquet")
    CLASSES.write(classes, out / "classes.parquet")


if __name__ == "__main__":
    run(main)
