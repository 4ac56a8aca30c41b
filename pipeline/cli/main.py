"""Reads the command line. A command's module is imported only when it runs, so help is instant."""

import argparse
import sys
from importlib import import_module
from pathlib import Path

from pipeline.errors import UserError


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("adverbs", description="Tools round the DVC pipeline.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose)

    preset = command("preset", "Apply a preset of data/presets to params.yaml.")
    preset.add_argument("name", metavar="NAME", help="demo, paper or paper-features")
    preset.add_argument(
        "--clips",
        type=Path,
        metavar="DIR",
        help="where each dataset's folder of videos or features is (default: data/sources)",
    )
    preset.add_argument(
        "--published",
        type=Path,
        metavar="DIR",
        help="a clone of hazeld/PseudoAdverbs, in place of downloading its files",
    )
    audit = command("audit", "Score a split with no video, and measure what its test set shares.")
    audit.add_argument(
        "folder",
        type=Path,
        metavar="SPLIT_DIR",
        help="holds train.csv, test.csv, antonyms.csv and perhaps unlabelled.csv",
    )
    audit.add_argument("--json", action="store_true", dest="as_json", help="print JSON")
    return parser


def main() -> None:
    arguments = vars(_parser().parse_args())
    try:
        import_module(f"pipeline.cli.{arguments.pop('command')}").run(**arguments)
    except UserError as error:
        sys.exit(f"ERROR: {error}")
