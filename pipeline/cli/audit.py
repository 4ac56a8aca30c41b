"""adverbs audit"""

import json
from pathlib import Path

from pipeline.datasets.published import read_split
from pipeline.evaluation.audit import MEANINGS, audit


def run(folder: Path, as_json: bool) -> None:
    rows, antonyms = read_split(folder)
    figures = audit(rows, antonyms)
    counts = {role: rows.filter(role=role).height for role in ("labelled", "action_only", "test")}
    if as_json:
        rounded = {name: round(figure, 3) for name, figure in figures.items()}
        print(json.dumps(rounded | {f"{role}_rows": count for role, count in counts.items()}))
        return
    print("Rows:", ", ".join(f"{n:,} {role.replace('_', '-')}" for role, n in counts.items()))
    for name, figure in figures.items():
        print(f"{figure:5.1f}%  {MEANINGS[name]}")
