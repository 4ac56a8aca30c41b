"""The options that several commands share."""

from argparse import ArgumentParser
from pathlib import Path

from pipeline import paths


def add_videos(parser: ArgumentParser) -> None:
    parser.add_argument("videos", type=Path, nargs="+", metavar="VIDEO_OR_DIR")


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", dest="as_json", help="print JSON")


def add_frame_rate(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--frame-rate", type=float, metavar="FPS", help="read folders of numbered frames as videos"
    )


def add_ray(parser: ArgumentParser) -> None:
    parser.add_argument("--ray", metavar="ADDRESS", help="work on this Ray cluster, or auto")


def add_saved_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        type=Path,
        default=paths.SAVED_MODEL_DIR,
        metavar="DIR",
        help="default: %(default)s",
    )
    parser.add_argument(
        "--guess",
        action="store_true",
        help="also answer for unfamiliar video and for pairs with no training labels",
    )
