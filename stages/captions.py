"""Reads one dataset's caption files into a table."""

from pipeline import paths
from pipeline.config.params import Params
from pipeline.datasets.captions.readers import read_dataset, refuse_losing_features
from pipeline.storage.schemas import CAPTIONS
from pipeline.storage.tables import account, counted
from stages import run


def main(params: Params, name: str) -> None:
    refuse_losing_features(params.datasets[name], name)
    captions = read_dataset(params.datasets[name], name)
    CAPTIONS.write(captions, paths.captions_file(name))
    print(f"{name}:", counted(account(captions)))


if __name__ == "__main__":
    run(main)
