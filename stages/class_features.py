"""Extracts a zero-shot task's streams. The store has any that the adverbs share with it."""

from pipeline import paths
from pipeline.compute.cluster import using_ray
from pipeline.config.params import Params, Views
from pipeline.features.gather import gather_features
from pipeline.features.streams import open_streams
from pipeline.features.streams.frame_rate import FrameRate
from pipeline.storage.schemas import CLIPS, FEATURE_STATUS
from pipeline.storage.tables import account, counted
from pipeline.zero_shot.backbones import stream_settings
from stages import run


def main(params: Params, name: str) -> None:
    folder = paths.ZERO_SHOT_DIR / name
    # End to end there may be no stream, but each clip still has to be read, and its length known.
    streams = open_streams(stream_settings(params.zero_shot[name])) or {"rate": FrameRate()}
    clips, no_views = (
        CLIPS.read(folder / "classes/clips.parquet"),
        Views(stream=None, draws=1, alone=True),
    )
    with using_ray(params.ray):
        status = gather_features(clips, streams, no_views, folder / "features")
    FEATURE_STATUS.write(status, folder / "features/status.parquet")
    print(f"Clips: {counted(account(status))}.")


if __name__ == "__main__":
    run(main)
