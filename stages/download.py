"""Gets one dataset's annotated clips, from its folder or through yt-dlp."""

from pipeline import paths
from pipeline.compute.cluster import using_ray
from pipeline.config.params import Params
from pipeline.storage.schemas import ANNOTATIONS, CLIPS
from pipeline.storage.spreadsheets import write_csv
from pipeline.storage.tables import account, counted, kept
from pipeline.video.clips import missing_files, obtain_clips
from stages import run


def main(params: Params, name: str) -> None:
    annotations = kept(ANNOTATIONS.read(paths.ANNOTATIONS_FILE))
    with using_ray(params.ray):
        obtained = obtain_clips(annotations, name, params.datasets[name], params.download)
    status_file = paths.downloads_file(name)
    write_csv(obtained.status, status_file)
    obtained.check(params.download, status_file)
    CLIPS.write(obtained.clips, paths.clips_file(name))
    print(f"{name}:", counted(account(obtained.clips)))
    if missing := missing_files(obtained.clips):
        print(missing)


if __name__ == "__main__":
    run(main)
