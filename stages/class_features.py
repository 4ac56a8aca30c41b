"""Extracts a zero-shot task's streams. Features that are already in the store are reused."""

from pipeline.compute.cluster import using_ray
from pipeline.config.params import Params
from pipeline.features.extract import write_features
from pipeline.features.streams import open_streams
from pipeline.paths import ZeroShotPaths
from pipeline.storage.schemas import CLIPS, FEATURE_STATUS
from pipeline.storage.tables import account, counted
from pipeline.zero_shot.backbones import stream_settings
from stages import run


def main(params: Params, name: str) -> None:
    task = ZeroShotPaths(name)
    streams = open_streams(stream_settings(params.zero_shot[name]))
    with using_ray(params.ray):
        status = write_features(CLIPS.read(task.clips_file), streams, task.features_dir)
    FEATURE_STATUS.write(status, task.feature_status_file)
    print(f"Clips: {counted(account(status))}.")


if __name__ == "__main__":
    run(main)
