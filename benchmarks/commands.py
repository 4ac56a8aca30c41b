"""Every command, first and again, on small and large input, in the demo's study.

Models are already downloaded. A first call has nothing in the store and no index.
"""

import os
import shlex
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import demo, paper
from benchmarks.measure import real_data
from benchmarks.random_task import ACTIONS, ADVERBS
from benchmarks.result import Result
from benchmarks.stages import fresh_clone
from pipeline.inference.indexing import ACTIONS_KEPT
from pipeline.inference.predict import Predictor
from pipeline.inference.search import Index
from pipeline.learning.models.descriptions import SavedDescription
from pipeline.paths import SAVED_MODEL_DIR
from pipeline.storage.schemas import SEARCH_INDEX
from pipeline.video.decode import read_video_info
from pipeline.video.folder import videos_under

INDEXED_CLIPS = 100_000


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _large_index(model: Path, out: Path) -> Index:
    """Random scores, for a vocabulary of the size of VATEX Adverbs."""
    random, pairs = np.random.default_rng(0), ADVERBS // 2
    actions, adverbs = [f"act{n}" for n in range(ACTIONS)], [f"adv{n}" for n in range(ADVERBS)]
    words = {
        "actions": actions,
        "pairs": list(zip(adverbs[::2], adverbs[1::2], strict=True)),
        "labels": dict.fromkeys(actions, dict.fromkeys(adverbs, 1)),
        "verbs": {action: action for action in actions},
        "adverbs": {adverb: adverb for adverb in adverbs},
        "first_adverb_shares": random.random((ACTIONS, pairs)).tolist(),
    }
    description = SavedDescription.read(model).model_copy(update=words)
    description.write(out)
    table: dict[str, Any] = {
        "video": [f"{n}.mp4" for n in range(INDEXED_CLIPS)],
        "actions": random.random((INDEXED_CLIPS, ACTIONS)).argsort(axis=1)[:, :ACTIONS_KEPT],
        "chances": random.random((INDEXED_CLIPS, ACTIONS_KEPT)),
        "familiar": np.ones(INDEXED_CLIPS, bool),
        "log_odds": random.normal(size=(INDEXED_CLIPS, ACTIONS_KEPT * pairs)),
    }
    frame = pd.DataFrame({name: list(rows) for name, rows in table.items()})
    return Index(out, description, SEARCH_INDEX.completed(frame))


def _commands(study: Path) -> dict[str, str]:
    data, classes = real_data(), '--classes "chopping wood,juggling"'
    short, long = videos_under(study / "data/demo")[0], videos_under(data / "videos/activitynet")[0]
    folder = data / "videos/kinetics/chopping_wood"
    clip, split = videos_under(folder)[0], "with_unlabelled/seen_compositions/vatex_adverbs_5"
    commands = {
        "--help": "--help",
        "init": "init ../new{n}",
        "preset": "preset demo",
        "doctor": "doctor",
        "audit, VATEX 5%": f"audit {data}/published/PseudoAdverbs/splits/{split}",
        "mine, 280 captions": "mine data/demo/toys/neon/captions.json --out ../pairs.csv",
        "review": "review neon",
        "extract, 9 clips": f"extract {folder} --out ../features --stream motion",
        "search, the study": 'search "spin gently"',
        "search, 180 clips": f'search "spin gently" --in {folder.parent}',
        "search --unusual": "search --unusual",
        "search --describe": "search --describe twirl",
        "actions, a clip": f"actions {clip} {classes}",
        "actions, 9 clips": f"actions {folder} {classes}",
        "predict, 9 clips": f"predict {folder}",
    }
    return commands | {
        f"predict, {read_video_info(v).seconds:.0f} s": f"predict {v}" for v in (short, clip, long)
    }


def run() -> Result:
    rows: list[dict[str, object]] = []
    os.environ["ADVERBS_REAL_DATA"] = str(real_data())  # The paper's splits are there.

    def timed(case: str, work: Callable[[int], object], times: int = 1) -> float:
        first, *again = (_seconds(partial(work, n)) for n in range(1 + times))
        rows.append({"Case": case, "First, ms": 1e3 * first, "Again, ms": 1e3 * median(again)})
        return median(again)

    with fresh_clone() as study:
        stages = demo.measure(study)

        def adverbs(command: str, n: int) -> None:
            store = f"ADVERBS_STORE={study.parent / 'empty'}"
            words = ["env", store, "adverbs", *shlex.split(command.format(n=n))]
            subprocess.run(words, cwd=study, check=True, capture_output=True)

        warm = {
            case: timed(case, partial(adverbs, words)) for case, words in _commands(study).items()
        }
        predictor, short = Predictor(study / SAVED_MODEL_DIR), videos_under(study / "data/demo")[0]
        warm["predict in Python, 3 s"] = timed(
            "predict in Python, 3 s", lambda _: predictor.predict(short), 5
        )
        index = _large_index(study / SAVED_MODEL_DIR, study.parent / "large")
        queries: dict[str, Callable[[int], object]] = {
            "an action and adverb": lambda n: index.search(f"act{n} adv{n}"),
            "an adverb": lambda n: index.search(f"adv{n}"),
            "unusual": lambda _: index.unusual(),
        }
        query = max(
            timed(f"{INDEXED_CLIPS:,} clips: {name}", ask, 9) for name, ask in queries.items()
        )

    quality = {"help_seconds": warm["--help"], "query_ms": 1e3 * query}
    for name, result in {"demo": stages, "paper": paper.run()}.items():
        for step, seconds in (row.values() for row in result.rows):
            assert isinstance(seconds, float)
            rows.append({"Case": f"{name}: {step}", "First, ms": 1e3 * seconds})
            quality |= {f"{name}_idle_seconds": seconds} if step == "then dvc repro" else {}
        quality[f"{name}_peak_gb"] = result.quality["peak_gb"]
    # The baseline is the time that the video takes to play.
    ratios = {case: float(case.split()[-2]) / warm[case] for case in warm if case.endswith(" s")}
    return Result(rows, *({k: round(v, 2) for k, v in own.items()} for own in (ratios, quality)))
