"""Times DVC stage by stage, in a fresh clone of the committed project."""

import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def fresh_clone() -> Iterator[Path]:
    os.environ.pop("ADVERBS_STORE", None)
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    os.environ["PYTHONUNBUFFERED"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        study = Path(scratch, "study")
        subprocess.run(["git", "clone", "-q", Path(__file__).parents[1], study], check=True)
        yield study


def seconds_by_stage(study: Path, *arguments: str) -> dict[str, float]:
    seconds: dict[str, float] = defaultdict(float)
    stage, since = "DVC's start", time.monotonic()
    with subprocess.Popen(["dvc", *arguments], cwd=study, stdout=subprocess.PIPE, text=True) as dvc:
        for line in dvc.stdout or ():
            if started := re.match(r"Running stage '(\w+)", line):
                seconds[stage] += time.monotonic() - since
                stage, since = started[1], time.monotonic()
    if dvc.returncode:
        sys.exit(f"dvc {' '.join(arguments)} failed.")
    seconds[stage] += time.monotonic() - since
    return seconds


def peak_gb() -> float:
    """Of the largest process that has finished."""
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return round(peak / (1e9 if sys.platform == "darwin" else 1e6), 2)
