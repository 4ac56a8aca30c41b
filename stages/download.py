"""Gets one dataset's annotated clips, from its folder or through yt-dlp."""

from pipeline.params import Params
from pipeline.tables import ANNOTATIONS, CLIPS, kept
from pipeline.video.clips import obtain_clips
from stages import common


def main(params: Params, name: str) -> None:
    annotations = kept(ANNOTATIONS.read(common.ANNOTATIONS_FILE)).filter(dataset=name)
    clips = obtain_clips(annotations, params.datasets[name], params.download)
    CLIPS.write(clips, common.CLIPS_DIR / f"{name}.parquet")
    print(f"{name}: obtained {kept(clips).height:,} of {clips.height:,} clips.")


if __name__ == "__main__":
    common.run(main)
