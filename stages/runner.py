"""The inputs that the three training stages share."""

from pipeline.learning.data import load_task
from pipeline.learning.methods import find_method
from pipeline.learning.methods.base import MethodSettings
from pipeline.learning.runs import Runner
from pipeline.params import Params, Train
from pipeline.tables import ACTION_VECTORS, ANTONYMS, RUNS, SPLIT
from stages import common


def open_runner(params: Params, task: str) -> Runner:
    data = load_task(
        SPLIT.read(common.SPLITS_DIR / task / "rows.parquet"),
        ANTONYMS.read(common.SPLITS_DIR / task / "antonyms.parquet"),
        ACTION_VECTORS.read(common.ACTION_VECTORS_FILE),
        {name: common.FEATURES_DIR / name for name in params.streams},
    )
    return Runner(data, params.learning, params.tasks[task].action_only_ratio)


def train(
    runner: Runner, task: str, phase: Train, settings: MethodSettings, adaptive: bool
) -> None:
    methods = [name for name in phase.methods if find_method(name).is_adaptive == adaptive]
    out = common.MODELS_DIR / task / ("adaptive" if adaptive else "fixed")
    runs = runner.train(methods, settings, phase, common.MODELS_DIR / task / "warmup", out)
    RUNS.write(runs, out / "runs.parquet")
    for note in sorted(set(runs["note"].drop_nulls())):
        print(note)
