"""The `paper-features` preset on the real splits at full size, with random features.

The schedule is cut to three epochs and one seed. This shows scale: its scores mean nothing.
"""

import os
import subprocess
from pathlib import Path

import numpy as np
from ruamel.yaml import YAML
from tqdm import tqdm

from benchmarks.result import Result
from benchmarks.stages import fresh_clone, peak_gb, seconds_by_stage
from pipeline.config.params import Params, load_params
from pipeline.datasets.published import fetch_published, read_annotations
from pipeline.storage.schemas import RUNS
from pipeline.storage.tables import records

CHANNELS = 1024  # Of each stream, as in I3D.


def _shorten(path: Path) -> None:
    yaml = YAML()
    params = yaml.load(path)
    params["learning"]["seeds"] = [0]
    params["warmup"]["epochs"], params["train"]["epochs"] = 1, 2
    params["pseudo_labels"]["delay_epochs"] = 1
    params["text"]["encoder"] = "sentence-transformers/all-MiniLM-L6-v2"  # A tenth of GloVe's size.
    yaml.dump(params, path)


def _write_features(params: Params, study: Path) -> None:
    fetch_published(str(params.published), study / "data/published")
    random = np.random.default_rng(0)
    for name, dataset in params.datasets.items():
        clips = read_annotations(study / dataset.captions).drop_duplicates("clip_id")
        for clip in tqdm(records(clips), f"Writing {name}", mininterval=1):
            seconds = max(round(clip["end_seconds"] - clip["start_seconds"]), 1)
            for stream in ("rgb", "flow"):
                path = Path(dataset.clips, f"{clip['clip_id']}_{stream}.npz")
                np.savez(path, random.random((seconds, CHANNELS), np.float32))


def run() -> Result:
    preset = ["adverbs", "preset", "paper-features"]
    if real_data := os.environ.get("ADVERBS_REAL_DATA"):
        preset += ["--published", str(Path(real_data, "published/PseudoAdverbs").resolve())]
    with fresh_clone() as study:
        subprocess.run(preset, cwd=study, check=True, stdout=subprocess.DEVNULL)
        _shorten(study / "params.yaml")
        _write_features(load_params(study / "params.yaml"), study)
        stages = seconds_by_stage(study, "repro")
        idle = sum(seconds_by_stage(study, "repro").values())
        runs = [RUNS.read(path) for path in study.glob("reports/scores/*/runs.parquet")]
        counts = {
            "runs": sum(int(table["folder"].count()) for table in runs),
            "tables": len(list(study.glob("reports/tables/*.csv"))),
            "figures": len(list(study.glob("reports/figures/*.png"))),
        }
    first = sum(stages.values())
    times = stages | {"the whole first run": first, "then dvc repro": idle}
    return Result(
        [{"Step": step, "Seconds": seconds} for step, seconds in times.items()],
        {"idle": round(first / idle, 1)},
        {"peak_gb": peak_gb(), **counts},
    )
