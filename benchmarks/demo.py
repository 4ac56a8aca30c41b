"""The demo in a fresh clone, stage by stage. The baseline of each rerun is that first run."""

import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from benchmarks.result import Result

RERUNS = {"idle": ["repro"], "lambda": ["exp", "run", "-S", "lambda=0.2"]}


def _seconds_by_stage(arguments: list[str], study: str) -> dict[str, float]:
    environment = {key: value for key, value in os.environ.items() if key != "ADVERBS_STORE"}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment["PYTHONUNBUFFERED"] = "1"
    seconds: dict[str, float] = defaultdict(float)
    stage, since = "DVC's start", time.monotonic()
    with subprocess.Popen(
        ["dvc", *arguments], cwd=study, env=environment, stdout=subprocess.PIPE, text=True
    ) as process:
        for line in process.stdout or ():
            if started := re.match(r"Running stage '(\w+)", line):
                seconds[stage] += time.monotonic() - since
                stage, since = started[1], time.monotonic()
    if process.returncode:
        sys.exit(f"dvc {' '.join(arguments)} failed.")
    seconds[stage] += time.monotonic() - since
    return seconds


def run() -> Result:
    with tempfile.TemporaryDirectory() as study:
        subprocess.run(["git", "clone", "-q", str(Path(__file__).parents[1]), study], check=True)
        stages = _seconds_by_stage(["repro"], study)
        reruns = {case: sum(_seconds_by_stage(a, study).values()) for case, a in RERUNS.items()}
    first = sum(stages.values())
    times = stages | {"the whole first run": first}
    times |= {f"then dvc {' '.join(RERUNS[case])}": seconds for case, seconds in reruns.items()}
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return Result(
        [{"Step": step, "Seconds": seconds} for step, seconds in times.items()],
        {case: round(first / seconds, 1) for case, seconds in reruns.items()},
        {"peak_gb": round(peak / (1e9 if sys.platform == "darwin" else 1e6), 2)},
    )
