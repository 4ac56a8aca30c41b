"""Reads a zero-shot task's datasets, splits its classes and obtains its clips."""

from pipeline.compute.cluster import using_ray
from pipeline.config.params import Params
from pipeline.paths import ZeroShotPaths
from pipeline.storage.schemas import ACTION_ROWS, CLASSES, CLIP_KEY, CLIPS
from pipeline.storage.tables import account, counted, kept
from pipeline.video.clips import missing_files
from pipeline.zero_shot.split import keep_sides_apart, obtain_both_sides, split_classes
from stages import run


def main(params: Params, name: str) -> None:
    settings = params.zero_shot[name]
    task = ZeroShotPaths(name)
    rows, classes = split_classes(settings)
    with using_ray(params.ray):
        clips = obtain_both_sides(rows, settings, params.download, task.classes_dir)
    rows, classes = keep_sides_apart(rows, classes, clips, settings)
    print(f"Rows: {counted(account(rows))}. {missing_files(clips)}")
    CLIPS.write(clips.merge(kept(rows)[CLIP_KEY].drop_duplicates(), on=CLIP_KEY), task.clips_file)
    ACTION_ROWS.write(rows, task.rows_file)
    CLASSES.write(classes, task.classes_file)


if __name__ == "__main__":
    run(main)
