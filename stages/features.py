"""Extracts or imports every stream from every clip, decoding each clip once."""

from pipeline import paths
from pipeline.compute.cluster import using_ray
from pipeline.config.params import Params
from pipeline.features.gather import gather_features
from pipeline.features.streams import open_streams
from pipeline.storage.schemas import CLIPS, FEATURE_STATUS
from pipeline.storage.tables import kept
from stages import run


def main(params: Params) -> None:
    clips = CLIPS.read_named(paths.CLIPS_DIR, params.datasets)
    with using_ray(params.ray):
        status = gather_features(
            clips, open_streams(params.streams), params.views, paths.FEATURES_DIR
        )
    FEATURE_STATUS.write(status, paths.FEATURE_STATUS_FILE)
    print(f"{kept(status).height:,} of {status.height:,} clips have features.")


if __name__ == "__main__":
    run(main)
