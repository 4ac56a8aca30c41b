"""adverbs preset"""

from argparse import ArgumentParser
from pathlib import Path

from pipeline import paths
from pipeline.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help=options.PRESET_NAMES)
    options.add_sources(parser)


def run(name: str, clips: Path | None, captions: Path | None, published: Path | None) -> None:
    from pipeline.config.study import require_study
    from pipeline.study.presets import switch_preset

    require_study()
    if backup := switch_preset(name, clips, captions, published):
        print(f"Applied {name}. The earlier params are in {backup}. Next: dvc repro")
    else:
        print(f"{paths.PARAMS_FILE} already has the {name} preset.")
