"""Reads one dataset's caption files into a table."""

from pathlib import Path

from pipeline import paths
from pipeline.config.params import Dataset, Params
from pipeline.datasets.captions.readers import read_dataset
from pipeline.errors import UserError
from pipeline.storage.files import locate
from pipeline.storage.schemas import CAPTIONS, CLIPS
from pipeline.storage.tables import account, counted
from pipeline.video.folder import videos_under
from stages import run


def refuse_losing_features(dataset: Dataset, name: str) -> None:
    """As in a clone that has the labels but not the videos. Going on would delete the features."""
    clips_file = paths.CLIPS_DIR / f"{name}.parquet"
    clips = CLIPS.read_or_empty(clips_file)
    earlier = clips.loc[clips["origin"] == "folder", "path"].dropna()
    from_here = [path for path in earlier if Path(path).is_relative_to(dataset.clips)]
    if from_here and not videos_under(locate(dataset.clips), dataset.frame_rate):
        raise UserError(
            f"{dataset.clips} no longer holds any video. To train on the stored features, run "
            f"`dvc checkout`, then `dvc repro --downstream split`. To do without those videos, "
            f"delete {clips_file}."
        )


def main(params: Params, name: str) -> None:
    refuse_losing_features(params.datasets[name], name)
    captions = read_dataset(params.datasets[name], name)
    CAPTIONS.write(captions, paths.CAPTIONS_DIR / f"{name}.parquet")
    print(f"{name}:", counted(account(captions)))


if __name__ == "__main__":
    run(main)
