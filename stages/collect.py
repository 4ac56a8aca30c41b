"""Lists the datasets' tables of captions or of clips, for later stages to depend on.

Their folder also holds the tables of earlier params, and so differs from machine to machine.
"""

from pipeline import paths
from pipeline.config.params import Params
from pipeline.storage.files import file_sha256, write_json
from stages import run


def main(params: Params, kind: str) -> None:
    folder = {"captions": paths.CAPTIONS_DIR, "clips": paths.CLIPS_DIR}[kind]
    hashes = {name: file_sha256(folder / f"{name}.parquet") for name in params.datasets}
    write_json(paths.MANIFESTS_DIR / f"{kind}.json", hashes)


if __name__ == "__main__":
    run(main)
