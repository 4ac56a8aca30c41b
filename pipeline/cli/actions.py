"""adverbs actions"""

import json
import sys
from itertools import islice
from pathlib import Path

from pipeline.datasets.actions.classes import classes_from, read_classes
from pipeline.errors import UserError
from pipeline.video.folder import videos_among

CLASSES_PRINTED = 5


def run(
    videos: list[Path],
    classes: str | None,
    descriptions: Path | None,
    model: str | None,
    as_json: bool,
    frame_rate: float | None,
) -> None:
    texts = read_classes(descriptions) if descriptions else classes_from(str(classes))
    files, failed = videos_among(videos, frame_rate), False
    from pipeline.zero_shot.recognise import Recogniser  # After the checks, since it takes seconds.

    for file, scores in zip(
        files, Recogniser(texts, model, frame_rate).recognise_each(files), strict=True
    ):
        if isinstance(scores, UserError):
            print(f"ERROR: {scores}", file=sys.stderr)
            failed = True
        elif as_json:
            print(json.dumps({"video": str(file), "scores": scores}), flush=True)
        else:
            best = islice(scores.items(), CLASSES_PRINTED)
            print(
                f"{file}:", ", ".join(f"{name} {chance:.0%}" for name, chance in best), flush=True
            )
    sys.exit(int(failed))
