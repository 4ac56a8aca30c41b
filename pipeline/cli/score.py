"""`adverbs score` scores any model's predictions against a sheet of labels."""

import json
import sys
from argparse import ArgumentParser
from functools import partial
from pathlib import Path

from pipeline import paths
from pipeline.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "predictions",
        type=Path,
        metavar="PREDICTIONS",
        help="a table with file, action and the predicted adverb; start, end and confidence "
        "are optional",
    )
    parser.add_argument(
        "--labels",
        type=Path,
        required=True,
        metavar="SHEET",
        help="a label table; if it has a split column, only its test rows are scored",
    )
    parser.add_argument(
        "--lexicon", type=Path, metavar="YAML", help=f"default: {paths.LEXICON_FILE}"
    )
    options.add_json(parser)


def run(predictions: Path, labels: Path, lexicon: Path | None, as_json: bool) -> None:
    from tabulate import tabulate

    from pipeline.config.study import shipped
    from pipeline.evaluation.caveats import sample_note
    from pipeline.evaluation.sheet_score import CONFIDENCE, score_table

    root = Path() if paths.LEXICON_FILE.exists() else shipped()
    log = partial(print, file=sys.stderr)
    score = score_table(predictions, labels, lexicon or root / paths.LEXICON_FILE, log)
    accuracy, low, high = score.accuracy.with_interval(CONFIDENCE)
    rows, groups = len(score.answers.test), score.accuracy.groups
    if as_json:
        percentages = {"accuracy": accuracy, "low": low, "high": high}
        counts = {"rows": rows, "groups": groups, "missing": score.answers.missing}
        print(json.dumps({name: round(value, 3) for name, value in percentages.items()} | counts))
        return

    interval = f"{CONFIDENCE:.0%} interval {low:.1f} to {high:.1f}"
    print(f"Accuracy over adverbs: {accuracy:.1f}% ({interval}). Chance is 50%.")
    if score.blind:
        print(f"The video-blind guess from the training rows scores {score.blind.value:.1f}%.")
    print(sample_note(rows, groups), f"Rows with no answer: {score.answers.missing:,}.")
    headings = ["Adverb", "Rows", "No answer", "Accuracy (%)"]
    print(f"\n{tabulate(score.by_adverb.itertuples(), headings, floatfmt='.1f')}")
