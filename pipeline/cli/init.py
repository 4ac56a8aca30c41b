"""adverbs init"""

import shlex
from argparse import ArgumentParser
from pathlib import Path

from pipeline.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--preset", default="demo", metavar="NAME", help=options.PRESET_NAMES)
    options.add_sources(parser)


def run(
    folder: Path, preset: str, clips: Path | None, captions: Path | None, published: Path | None
) -> None:
    from pipeline.study.create import create_study

    create_study(folder, preset, clips, captions, published)
    print(f"Next: cd {shlex.quote(str(folder))} && adverbs doctor && dvc repro")
    print("Then commit the results, so that `dvc metrics diff` has a baseline.")
