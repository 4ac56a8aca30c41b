"""The options that several commands share."""

from argparse import ArgumentParser
from pathlib import Path

from pipeline import paths

PRESET_NAMES = "demo, own, edits, zero-shot, mine, paper, paper-features or field"


def add_videos(parser: ArgumentParser) -> None:
    parser.add_argument("videos", type=Path, nargs="+", metavar="VIDEO_OR_DIR")


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", dest="as_json", help="print JSON")


def add_out_table(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, metavar="TABLE.csv", help="write a table to open in a spreadsheet"
    )


def add_frame_rate(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--frame-rate", type=float, metavar="FPS", help="read folders of numbered frames as videos"
    )


def add_ray(parser: ArgumentParser) -> None:
    parser.add_argument("--ray", metavar="ADDRESS", help="work on this Ray cluster, or auto")


def add_saved_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        metavar="DIR",
        help=f"a saved model, or `pretrained` to use no labels (default: {paths.SAVED_MODEL_DIR} "
        "in a study, and pretrained outside one)",
    )
    parser.add_argument(
        "--guess",
        action="store_true",
        help="also answer for unfamiliar video and for pairs with no training labels",
    )


def model_or_default(model: str | Path | None) -> str | Path:
    """In a study, a missing model must stay an error, so the pretrained ones never replace it."""
    from pipeline.config.study import in_study
    from pipeline.learning.models.descriptions import PRETRAINED

    if model is not None:
        return model
    return paths.SAVED_MODEL_DIR if in_study() or paths.SAVED_MODEL_DIR.exists() else PRETRAINED


def start_decoder() -> None:
    """A decoder is then ready by the time that this process has imported torch."""
    from pipeline.compute.isolation import start_child_early

    start_child_early("pipeline.video.sampling")


def add_sources(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--clips",
        type=Path,
        metavar="DIR",
        help="where the videos or features are (default: STUDY-sources, beside the study)",
    )
    parser.add_argument(
        "--captions",
        type=Path,
        metavar="PATH",
        help="where the captions, subtitles or labels are (default: with the clips)",
    )
    parser.add_argument(
        "--published",
        type=Path,
        metavar="DIR",
        help="a clone of hazeld/PseudoAdverbs, in place of downloading its files",
    )
