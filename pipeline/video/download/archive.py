"""Where downloaded clips are kept.

A video may be gone tomorrow, so they lie outside the study, where `git clean` cannot reach.
"""

import os
import shutil
from pathlib import Path

import platformdirs

from pipeline.storage.files import atomic, study_root

_FOLDER = "downloads"  # In a CLIPS table, a download's path starts with this.


def downloads_folder() -> Path:
    if chosen := os.environ.get("ADVERBS_DOWNLOADS"):
        return study_root() / chosen
    if shared_store := os.environ.get("ADVERBS_STORE"):
        return study_root() / shared_store / _FOLDER
    return platformdirs.user_data_path("pseudo-adverbs") / _FOLDER


def _in_study(study: Path) -> Path:
    """Where release 0.1.0 keeps them."""
    return study / ".store" / _FOLDER


def path_in_table(file: Path) -> str:
    return (_FOLDER / file.relative_to(downloads_folder())).as_posix()


def downloaded_file(path: str, study: Path | None = None) -> Path:
    """From its path in a CLIPS table. This moves nothing, since a study may run older code."""
    name = Path(path).relative_to(_FOLDER)
    unmoved = _in_study(study or study_root()) / name
    return unmoved if unmoved.exists() else downloads_folder() / name


def move_downloads_out_of_study() -> None:
    """Each file is whole in its new place before it leaves the old one."""
    old, new = _in_study(study_root()), downloads_folder()
    if not old.is_dir() or new.resolve() == old.resolve():
        return
    print(f"Moving downloaded clips from {old} to {new}, where `git clean` cannot delete them.")
    for source in sorted(folder for folder in old.iterdir() if folder.is_dir()):
        for file in sorted(path for path in source.iterdir() if path.is_file()):
            if not (target := new / source.name / file.name).exists():
                with atomic(target) as partial:
                    shutil.copy2(file, partial)
            file.unlink()
        if not any(source.iterdir()):
            source.rmdir()
    if not any(old.iterdir()):
        old.rmdir()
