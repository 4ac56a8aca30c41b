"""What benchmarks on real data share: where it is, and the cost of a command."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path


def real_data() -> Path:
    folder = Path(os.environ.get("ADVERBS_REAL_DATA", Path(__file__).parents[2] / "shared/data"))
    if not folder.is_dir():
        sys.exit("Set ADVERBS_REAL_DATA to the folder that docs/measurements.md describes.")
    return folder.resolve()


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_gb: float  # Of the largest process.


def cost_of(module: str, *arguments: object, store: Path) -> Cost:
    """Runs a module in a new Python, so that imports and loading models count."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    started = time.perf_counter()
    with subprocess.Popen(command, env=os.environ | {"ADVERBS_STORE": str(store)}) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed.")
    return Cost(time.perf_counter() - started, usage.ru_maxrss / 1e6)
