"""The demo, stage by stage. The baseline of each rerun is the first run."""

from pathlib import Path

from benchmarks.result import Result
from benchmarks.stages import fresh_clone, peak_gb, seconds_by_stage

RERUNS = {"idle": ["repro"], "lambda": ["exp", "run", "-S", "lambda=0.2"]}


def measure(study: Path) -> Result:
    stages = seconds_by_stage(study, "repro")
    reruns = {case: sum(seconds_by_stage(study, *a).values()) for case, a in RERUNS.items()}
    first = sum(stages.values())
    times = stages | {"the whole first run": first}
    times |= {f"then dvc {' '.join(RERUNS[case])}": seconds for case, seconds in reruns.items()}
    return Result(
        [{"Step": step, "Seconds": seconds} for step, seconds in times.items()],
        {case: round(first / seconds, 1) for case, seconds in reruns.items()},
        {"peak_gb": peak_gb()},
    )


def run() -> Result:
    with fresh_clone() as study:
        return measure(study)
