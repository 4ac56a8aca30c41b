"""The command `adverbs actions`."""

import json
import sys
from argparse import ArgumentParser
from itertools import islice
from pathlib import Path

from pipeline.cli import options
from pipeline.errors import UserError

CLASSES_PRINTED = 5


def add_arguments(parser: ArgumentParser) -> None:
    options.add_videos(parser)
    classes = parser.add_mutually_exclusive_group(required=True)
    classes.add_argument("--classes", metavar="A,B,C", help="class names, or a file of them")
    classes.add_argument(
        "--descriptions", type=Path, metavar="FILE", help="a file that describes each class"
    )
    parser.add_argument(
        "--model",
        metavar="DIR",
        help="a trained head's folder or an X-CLIP model (default: X-CLIP)",
    )
    options.add_json(parser)
    options.add_frame_rate(parser)


def run(
    videos: list[Path],
    classes: str | None,
    descriptions: Path | None,
    model: str | None,
    as_json: bool,
    frame_rate: float | None,
) -> None:
    from pipeline.datasets.actions.classes import classes_from, read_classes
    from pipeline.video.folder import videos_among

    texts = read_classes(descriptions) if descriptions else classes_from(str(classes))
    files = videos_among(videos, frame_rate)
    options.start_decoder()
    # This import takes seconds, so it comes after the arguments are checked.
    from pipeline.zero_shot.recognise import Recogniser

    outcomes = Recogniser(texts, model, frame_rate).recognise_each(files)
    status = 0
    for file, scores in zip(files, outcomes, strict=True):
        if isinstance(scores, UserError):
            print(f"ERROR: {scores}", file=sys.stderr)
            status = 1
        elif as_json:
            print(json.dumps({"video": str(file), "scores": scores}), flush=True)
        else:
            best = islice(scores.items(), CLASSES_PRINTED)
            print(f"{file}:", ", ".join(f"{name} {score:.0%}" for name, score in best), flush=True)
    sys.exit(status)
