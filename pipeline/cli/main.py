"""Reads the command line. A command's module is imported only when it runs, so help is instant."""

import argparse
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from pipeline.compute.startup import prepare_process


def _add_places(parser: argparse.ArgumentParser) -> None:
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


def _add_model_commands(command: Callable[[str, str], argparse.ArgumentParser]) -> None:
    predict = command("predict", "Say how the action in each video is done.")
    what = predict.add_mutually_exclusive_group()
    what.add_argument("--action", metavar="VERB", help="default: the likeliest that it knows")
    what.add_argument(
        "--classes", metavar="A,B,C", help="find the actions among these, as `adverbs actions` does"
    )
    search = command("search", "Rank clips by an action and how it is done.")
    search.add_argument("query", nargs="?", help='such as "fold gently", "fold" or "gently"')
    search.add_argument(
        "--in", type=Path, dest="videos", metavar="VIDEO_DIR", help="default: the study's clips"
    )
    search.add_argument("--top", type=int, default=10, metavar="N", help="default: %(default)s")
    use = search.add_mutually_exclusive_group()
    use.add_argument(
        "--unusual", action="store_true", help="list clips done unusually for their action"
    )
    use.add_argument(
        "--describe",
        action="store_true",
        help="find the action and adverb nearest to the query, or with none to the clips",
    )
    for trained in (predict, search):
        trained.add_argument(
            "--guess",
            action="store_true",
            help="answer for unfamiliar video and unlabelled pairs too",
        )
        trained.add_argument(
            "--model", type=Path, default="models/saved", metavar="DIR", help="default: %(default)s"
        )
    actions = command("actions", "Recognise actions from their names, with no training.")
    classes = actions.add_mutually_exclusive_group(required=True)
    classes.add_argument("--classes", metavar="A,B,C", help="names, or a file of them")
    classes.add_argument(
        "--descriptions", type=Path, metavar="FILE", help="each class with what it looks like"
    )
    actions.add_argument(
        "--model",
        metavar="DIR",
        help="a trained head's folder or an X-CLIP model (default: X-CLIP)",
    )
    for watches in (predict, actions):
        watches.add_argument("videos", type=Path, nargs="+", metavar="VIDEO_OR_DIR")
    for answers in (predict, search, actions):
        answers.add_argument("--json", action="store_true", dest="as_json", help="print JSON")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("adverbs", description="Tools round the DVC pipeline.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose)

    presets = "demo, own, edits, zero-shot, mine, paper, paper-features or field"
    init = command("init", "Make a new study, ready for `dvc repro`.")
    init.add_argument("folder", type=Path, metavar="DIR")
    init.add_argument("--preset", default="demo", metavar="NAME", help=presets)
    preset = command("preset", "Apply a preset of data/presets to params.yaml.")
    preset.add_argument("name", metavar="NAME", help=presets)
    for places in (init, preset):
        _add_places(places)
    command("upgrade", "Upgrade.")
    command("doctor", "Check what the params need, and estimate time and disk.")
    _add_model_commands(command)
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
    for name in ("extract", "predict", "search", "actions"):
        commands.choices[name].add_argument(
            "--frame-rate",
            type=float,
            metavar="FPS",
            help="read folders of numbered frames as videos",
        )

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
    prepare_process()
    try:
        arguments = vars(_parser().parse_args())
        import_module(f"pipeline.cli.{arguments.pop('command')}").run(**arguments)
    finally:
        sys.stdout.flush()  # At exit, it would be too late to explain a full disk or closed pipe.
