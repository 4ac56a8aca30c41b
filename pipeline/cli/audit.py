"""adverbs audit"""

import json
from argparse import ArgumentParser
from pathlib import Path

from pipeline.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        type=Path,
        metavar="SPLIT_DIR",
        help="a folder with train.csv, test.csv, antonyms.csv and optionally unlabelled.csv",
    )
    options.add_json(parser)


def run(folder: Path, as_json: bool) -> None:
    from pipeline.datasets.published import read_split
    from pipeline.evaluation.audit import MEANINGS, audit

    rows, antonyms = read_split(folder)
    percentages = audit(rows, antonyms)
    roles = ("labelled", "action_only", "test")
    counts = {role: int((rows["role"] == role).sum()) for role in roles}
    if as_json:
        rounded = {name: round(percent, 3) for name, percent in percentages.items()}
        print(json.dumps(rounded | {f"{role}_rows": count for role, count in counts.items()}))
        return
    print("Rows:", ", ".join(f"{n:,} {role.replace('_', '-')}" for role, n in counts.items()))
    for name, percent in percentages.items():
        print(f"{percent:5.1f}%  {MEANINGS[name]}")
