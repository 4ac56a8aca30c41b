"""Gets the paper's annotations and splits, if the params ask for them."""

from pipeline import paths
from pipeline.config.params import Params
from pipeline.datasets.published import CREDITS_FILE, fetch_published, refuse_users_files
from pipeline.storage.files import write_text
from stages import run


def main(params: Params) -> None:
    refuse_users_files(paths.PUBLISHED_DIR)
    credit = "No published files were asked for.\n"
    if params.published is not None:
        fetch_published(params.published, paths.PUBLISHED_DIR)
        credit = "By Hazel Doughty and Cees Snoek: https://github.com/hazeld/PseudoAdverbs\n"
        credit += "air/ is by Davide Moltisanti et al.: https://github.com/dmoltisanti/air-cvpr23\n"
    write_text(paths.PUBLISHED_DIR / CREDITS_FILE, credit)


if __name__ == "__main__":
    run(main)
