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
    preset.add_argument(
        "name", metavar="NAME", help="demo, own, edits, mine, paper, paper-features or field"
    )
    preset.add_argument(
        "--clips",
        type=Path,
        metavar="DIR",
        help="where each dataset's folder of videos or features is (default: data/sources)",
    )
    preset.add_argument(
        "--captions",
        type=Path,
        metavar="PATH",
        help="where the captions, subtitles or labels are (default: with the clips)",
    )
    preset.add_argument(
        "--published",
        type=Path,
        metavar="DIR",
        help="a clone of hazeld/PseudoAdverbs, in place of downloading its files",
    )
    mine = command("mine", "Find the verb-adverb pairs in caption files.")
    mine.add_argument(
        "files",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="a table, subtitles, the JSON of VATEX, MSR-VTT or ActivityNet, or a folder of them",
    )
    mine.add_argument("--out", type=Path, required=True, metavar="PAIRS.csv")
    mine.add_argument(
        "--clusters",
        type=Path,
        action="append",
        default=[],
        metavar="ANNOTATIONS.csv",
        help="take the word clusters from published annotations; may be repeated",
    )
    mine.add_argument("--lexicon", type=Path, metavar="YAML", help="default: data/lexicon.yaml")
    mine.add_argument("--model", default="en_core_web_trf", help="default: %(default)s")
    mine.add_argument(
        "--window-seconds",
        type=int,
        default=20,
        metavar="N",
        help="the length of a clip round a pair in subtitles (default: %(default)s)",
    )
    extract = command("extract", "Extract features from videos, a row for each second.")
    extract.add_argument("videos", type=Path, nargs="+", metavar="VIDEO_OR_DIR")
    extract.add_argument("--out", type=Path, required=True, metavar="DIR")
    extract.add_argument(
        "--stream",
        action="append",
        default=[],
        dest="names",
        metavar="NAME",
        help="i3d_rgb, i3d_flow, xclip, dinov2, motion, or one of the study's; may be repeated "
        "(default: both of I3D)",
    )
    extract.add_argument(
        "-S",
        action="append",
        default=[],
        dest="changes",
        metavar="STREAM.KEY=VALUE",
        help="change a setting, such as i3d_flow.flow=dis or i3d_rgb.weights=PATH",
    )
    extract.add_argument(
        "--per-clip", action="store_true", help="write DIR/STEM_STREAM.npy in place of shards"
    )
    for spreads in (mine, extract):
        spreads.add_argument("--ray", metavar="ADDRESS", help="work on this Ray cluster, or auto")
    verify = command("verify", "Check I3D weights against DeepMind's published cricket sample.")
    verify.add_argument(
        "sample", type=Path, metavar="NPY", help="v_CricketShot_g04_c01_rgb.npy, or _flow.npy"
    )
    verify.add_argument("--weights", type=Path, metavar="FILE", help="default: the pinned download")
    review = command("review", "Draw a sheet of a dataset's labels to check by eye.")
    review.add_argument("dataset", metavar="DATASET")
    review.add_argument("--rows", type=int, default=200, metavar="N", help="default: %(default)s")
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
    except (UserError, PermissionError) as error:
        sys.exit(f"ERROR: {error}")
