"""Gets the paper's annotations and splits, if the params ask for them."""

from pipeline import paths
from pipeline.config.params import Params
from pipeline.datasets.published import fetch_published, refuse_users_files
from stages import run


def main(params: Params) -> None:
    refuse_users_files(paths.PUBLISHED_DIR)
    fetch_published(params.published, paths.PUBLISHED_DIR)


if __name__ == "__main__":
    run(main)
