"""adverbs init"""

import shlex
import shutil
import subprocess
from contextlib import chdir
from pathlib import Path

from pipeline import paths
from pipeline.cli import preset as presets
from pipeline.config.study import TEMPLATE, shipped
from pipeline.errors import UserError


def _copy_template(study: Path) -> None:
    """The code comes too, so that DVC can watch it and an upgrade changes no result."""
    ignore = shutil.ignore_patterns("__pycache__", "template")
    shutil.copytree(Path(__file__).parents[1], study / "pipeline", ignore=ignore)
    for name in TEMPLATE:
        (study / name).parent.mkdir(parents=True, exist_ok=True)
        if (shipped() / name).is_dir():
            shutil.copytree(shipped() / name, study / name, ignore=ignore)
        else:
            shutil.copyfile(shipped() / name, study / name)
    shutil.copyfile(study / paths.PRESETS_DIR / "demo.yaml", study / paths.PARAMS_FILE)


def run(
    folder: Path, preset: str, clips: Path | None, captions: Path | None, published: Path | None
) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} exists, and is not an empty folder. Choose another.")
    if not shutil.which("git"):
        raise UserError("A study is a Git repository. Install Git.")
    if preset == "demo" and (clips or captions):
        raise UserError("The demo renders its own clips. For yours, add --preset own.")
    places = [place and place.resolve() for place in (clips, captions, published)]
    was_there = folder.exists()
    try:
        _copy_template(folder)
        with chdir(folder):
            presets.apply(preset, *places)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        if was_there:
            folder.mkdir(exist_ok=True)
        raise
    for command in ("init -q", "add -A"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)
    commit = ["git", "commit", "-qm", "Start the study"]
    if subprocess.run(commit, cwd=folder, capture_output=True).returncode:
        print("Git could not commit. `dvc exp` needs a commit: set user.name and user.email first.")
    print(f"Next: cd {shlex.quote(str(folder))} && adverbs doctor && dvc repro")
