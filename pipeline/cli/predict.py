"""adverbs predict"""

import json
import sys
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

from pipeline.errors import UserError
from pipeline.inference.predict import Prediction, Predictor, Segment
from pipeline.video.folder import videos_among

LEAST_ACTION_CONFIDENCE = 0.5  # For a second action in the same video.
PAIRS_IN_TIMELINE = 3


def _clock(seconds: int) -> str:
    return f"{seconds // 60}:{seconds % 60:02d}"


def _moment(part: Segment) -> str:
    surest = sorted((p for p in part.pairs if p.winner), key=lambda p: -(p.confidence or 0))
    manners = ", ".join(f"{p.winner} {p.confidence:.0%}" for p in surest[:PAIRS_IN_TIMELINE])
    when = f"{_clock(part.start_seconds)}-{_clock(part.end_seconds)}"
    if part.familiar:
        return f"  {when}  {part.action}: {manners}"
    return f"  {when}  {part.action}: {manners}  (a guess)" if manners else f"  {when}  unfamiliar"


def _lines(found: Prediction) -> Iterator[str]:
    ranked = ", ".join(f"{action} {chance:.0%}" for action, chance in found.actions.items())
    if not found.familiar and not any(pair.winner for pair in found.pairs):
        yield f"{found.video}: unfamiliar"
    else:
        yield (
            f"{found.video}: {found.action} ({ranked})"
            if ranked
            else f"{found.video}: {found.action}"
        )
    yield from (f"  {note}" for note in found.notes)
    width = max(len(adverb) for pair in found.pairs for adverb in pair.adverbs)
    for pair in sorted((p for p in found.pairs if p.winner), key=lambda p: -(p.confidence or 0)):
        (loser,) = set(pair.adverbs) - {pair.winner}
        seconds = ", ".join(map(_clock, pair.seconds))
        if not (pair.grounded and found.familiar):
            seconds += "  (a guess)"
        yield f"  {pair.winner:{width}} {pair.confidence:4.0%}  not {loser:{width}}  at {seconds}"
    unanswered = ["/".join(pair.adverbs) for pair in found.pairs if not pair.winner]
    if unanswered and found.familiar:
        yield f"  Training gives no ground for '{found.action}' with: {', '.join(unanswered)}"
    if any(part.familiar or any(pair.winner for pair in part.pairs) for part in found.timeline):
        yield from map(_moment, found.timeline)


def _with_recognised_actions(
    predictor: Predictor, files: list[Path], classes: str, guess: bool
) -> Iterator[Prediction | UserError]:
    from pipeline.datasets.actions.classes import classes_from
    from pipeline.zero_shot.recognise import Recogniser

    for file, scores in zip(
        files,
        Recogniser(classes_from(classes), frame_rate=predictor.frame_rate).recognise_each(files),
        strict=True,
    ):
        if isinstance(scores, UserError):
            yield scores
            continue
        first, *others = scores
        verbs = [first, *(name for name in others if scores[name] >= LEAST_ACTION_CONFIDENCE)]
        for found in predictor.predict_each([file] * len(verbs), verbs, guess):
            yield found if isinstance(found, UserError) else replace(found, actions=scores)


def run(
    videos: list[Path],
    action: str | None,
    classes: str | None,
    model: Path,
    guess: bool,
    as_json: bool,
    frame_rate: float | None,
) -> None:
    files, predictor, failed = videos_among(videos, frame_rate), Predictor(model, frame_rate), False
    outcomes = (
        predictor.predict_each(files, [action] * len(files), guess)
        if classes is None
        else _with_recognised_actions(predictor, files, classes, guess)
    )
    for found in outcomes:
        if isinstance(found, UserError):
            print(f"ERROR: {found}", file=sys.stderr)
            failed = True
        else:
            print(json.dumps(asdict(found)) if as_json else "\n".join(_lines(found)), flush=True)
    sys.exit(int(failed))
