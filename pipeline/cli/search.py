"""adverbs search"""

import json
import sys
from dataclasses import asdict
from pathlib import Path

from pipeline.errors import UserError
from pipeline.inference.search import Hit, Index


def _line(hit: Hit) -> str:
    span = "" if hit.end_seconds is None else f"  {hit.start_seconds or 0:g}-{hit.end_seconds:g} s"
    manner = f" {hit.adverb}" if hit.adverb else ""
    guess = "" if hit.familiar and hit.grounded else "  (a guess)"
    return f"{hit.score:4.0%}  {hit.action}{manner}  {hit.video or hit.clip_id}{span}{guess}"


def run(
    query: str | None,
    videos: Path | None,
    model: Path,
    top: int,
    unusual: bool,
    describe: bool,
    guess: bool,
    as_json: bool,
    frame_rate: float | None,
) -> None:
    if query is None and not (unusual or describe):
        raise UserError('Say what to look for, as in: adverbs search "fold gently"')
    index = Index.of_folder(videos, model, frame_rate) if videos else Index.of_study(".", model)
    if unusual or describe:
        results = (index.unusual if unusual else index.describe)(query, top, guess)
    else:
        results = index.search(str(query), top, guess)
    if index.unreadable:
        count, first = len(index.unreadable), index.unreadable[0]
        print(f"{count:,} of the videos cannot be read; {first}, for one.", file=sys.stderr)
    if as_json:
        print(json.dumps(asdict(results)))
    else:
        lines = list(map(_line, results.hits)) or [f"None of the {len(index):,} clips fits."]
        print("\n".join([*results.notes, *lines]))
