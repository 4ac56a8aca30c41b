"""The command `adverbs predict`."""

import json
import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.cli import options
from pipeline.errors import UserError

if TYPE_CHECKING:
    from pipeline.inference.predict import PairPrediction, Prediction, Segment

PAIRS_IN_TIMELINE = 3


def add_arguments(parser: ArgumentParser) -> None:
    options.add_videos(parser)
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--action", metavar="VERB", help="default: the likeliest known action")
    action.add_argument(
        "--classes", metavar="A,B,C", help="find the actions among these, as `adverbs actions` does"
    )
    options.add_saved_model(parser)
    options.add_json(parser)
    options.add_out_table(parser)
    options.add_frame_rate(parser)


def _clock(seconds: int) -> str:
    return f"{seconds // 60}:{seconds % 60:02d}"


def _answered_pairs(segment: "Segment") -> list["PairPrediction"]:
    """Returns the pairs that have a winner, the most confident first."""
    pairs = [pair for pair in segment.pairs if pair.winner]
    return sorted(pairs, key=lambda pair: pair.confidence or 0, reverse=True)


def _is_shown(segment: "Segment") -> bool:
    return segment.familiar or bool(_answered_pairs(segment))


def _timeline_line(segment: "Segment") -> str:
    span = f"{_clock(segment.start_seconds)}-{_clock(segment.end_seconds)}"
    if not _is_shown(segment):
        return f"  {span}  unfamiliar"
    pairs = _answered_pairs(segment)[:PAIRS_IN_TIMELINE]
    adverbs = ", ".join(f"{pair.winner} {pair.confidence:.0%}" for pair in pairs)
    guess = "" if segment.familiar else "  (a guess)"
    return f"  {span}  {segment.action}: {adverbs}{guess}"


def _lines(prediction: "Prediction", is_pretrained: bool) -> Iterator[str]:
    if not _is_shown(prediction):
        yield f"{prediction.video}: unfamiliar"
    elif prediction.actions:
        actions = ", ".join(f"{name} {score:.0%}" for name, score in prediction.actions.items())
        yield f"{prediction.video}: {prediction.action} ({actions})"
    else:
        yield f"{prediction.video}: {prediction.action}"
    yield from (f"  {note}" for note in prediction.notes)
    width = max(len(adverb) for pair in prediction.pairs for adverb in pair.adverbs)
    for pair in _answered_pairs(prediction):
        (loser,) = set(pair.adverbs) - {pair.winner}
        seconds = ", ".join(map(_clock, pair.seconds))
        if not (pair.grounded and prediction.familiar):
            seconds += "  (a guess)"
        yield f"  {pair.winner:{width}} {pair.confidence:4.0%}  not {loser:{width}}  at {seconds}"
    ungrounded = [pair for pair in prediction.pairs if not (pair.winner or pair.grounded)]
    if ungrounded and prediction.familiar and not is_pretrained:
        unanswered = ", ".join("/".join(pair.adverbs) for pair in ungrounded)
        yield f"  No training labels for '{prediction.action}' with: {unanswered}"
    if any(map(_is_shown, prediction.timeline)):
        yield from map(_timeline_line, prediction.timeline)


def run(
    videos: list[Path],
    action: str | None,
    classes: str | None,
    model: str | Path | None,
    guess: bool,
    as_json: bool,
    out: Path | None,
    frame_rate: float | None,
) -> None:
    options.start_decoder()
    from pipeline.inference.predict import Predictor
    from pipeline.video.folder import videos_among

    files = videos_among(videos, frame_rate)
    # A user who labels in rounds asks about the same videos again, so their features are kept.
    predictor = Predictor(options.model_or_default(model), frame_rate, use_store=out is not None)
    table = None
    if out:
        from pipeline.inference.prediction_table import PredictionTable

        table = PredictionTable(predictor, out)
    if classes is None:
        questions = predictor.read_each(files, [action] * len(files))
    else:
        from pipeline.datasets.actions.classes import classes_from

        questions = predictor.read_among(files, classes_from(classes))
    description = predictor.model.description
    status = 0
    for question in questions:
        if isinstance(question, UserError):
            print(f"ERROR: {question}", file=sys.stderr)
            status = 1
            continue
        if table:
            table.add(question)
        if as_json:
            print(json.dumps(asdict(predictor.answer(question, guess))), flush=True)
        elif not table:
            lines = _lines(predictor.answer(question, guess), description.is_pretrained)
            print("\n".join(lines), flush=True)
    if table:
        print(table.write(), file=sys.stderr if as_json else sys.stdout)
    if description.is_pretrained:
        from pipeline.inference.pretrained import closing_notes

        print("\n".join(closing_notes(description)), file=sys.stderr if as_json else sys.stdout)
    sys.exit(status)
