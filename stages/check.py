"""Makes the doctor's checks, and downloads every model, before any work starts."""

from pipeline import paths
from pipeline.config.params import Params
from pipeline.doctor.checks import StudyCheck
from pipeline.errors import UserError
from pipeline.storage.files import write_text
from pipeline.study.release import version_notice
from pipeline.video.download.archive import move_downloads_out_of_study
from stages import run


def main(params: Params) -> None:
    if notice := version_notice():
        print(notice)
    move_downloads_out_of_study()
    check = StudyCheck(params)
    if faults := [item for item in check.missing if item.blocks_pipeline]:
        raise UserError("\n".join(f"{item.what}: {item.detail}" for item in faults))
    for item in check.requirements:
        if item.obtain:
            item.obtain()
    # The text never changes. So other stages wait for this one, but do not rerun because of it.
    write_text(paths.CHECKED_FILE, "Every file and model that the params name was found.\n")


if __name__ == "__main__":
    run(main)
