"""adverbs upgrade"""

from argparse import ArgumentParser

from pipeline import __version__
from pipeline.errors import UserError


def add_arguments(parser: ArgumentParser) -> None:
    """This command takes none."""


def run() -> None:
    from pipeline.config.study import require_study
    from pipeline.study.upgrade import upgrade_study

    require_study()
    upgrade = upgrade_study()
    if not upgrade.writes and not upgrade.deletions:
        print(f"This study already has release {__version__}.")
        return
    print(
        f"Upgraded to {__version__}: wrote {len(upgrade.writes)} files and removed "
        f"{len(upgrade.deletions)}. `git status` lists them."
    )
    for name, target in upgrade.merged.items():
        print(f"Kept your edits to {name}" + ("." if name == target else f", now in {target}."))
    if upgrade.unmerged:
        raise UserError(
            f"The new release changes lines that you edited in {', '.join(upgrade.unmerged)}. "
            f"The study now has the new code, and your versions are in {upgrade.unmerged_dir}. "
            "Make those edits again, delete that folder, and run `dvc repro`."
        )
    print("Next: dvc repro")
