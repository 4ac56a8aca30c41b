"""python -m benchmarks.train_once TASK_DIR EPOCHS LAMBDA...

Trains Pseudo-Adverbs on a random task as its stage does, in a process that can be measured.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.random_task import read_task
from pipeline.config.params import Learning, Model, SeenCompositions, Train, Warmup
from pipeline.learning.methods.base import MethodSettings
from pipeline.learning.plan import Run, plan_runs
from pipeline.learning.runner import Runner

MODEL = Model(width=300, heads=4, dropout=0.1, inputs="raw")
LEARNING = Learning(seeds=[0], batch_size=128, margin=1, weight_decay=5e-5, shuffle_features=False)
SETTINGS = MethodSettings(
    margin=1, tau=0.6, smoothing=0.1, k=5, selection="max_difference", thresholding="adaptive"
)
STREAMS, REGIME, LEARNING_RATE = ("rgb", "flow"), "5%", 1e-5


def train(folder: Path, epochs: int, lambdas: list[float]) -> None:
    runner, method = Runner(read_task(folder), LEARNING), "pseudo_adverbs"
    task = SeenCompositions(kind="seen_compositions", datasets=["random"], labelled=[0.05])
    settings = replace(SETTINGS, smoothing=lambdas[0])
    plan = plan_runs(task, runner.data, [method], [0], settings, False, {"smoothing": lambdas})
    with tempfile.TemporaryDirectory() as scratch:
        out, start = Path(scratch), Run(REGIME, "warmup", 0, STREAMS, MethodSettings(1), None)
        runner.warm_up([start], MODEL, Warmup(epochs=1, learning_rate=1e-4, action_only=False), out)
        runner.train(
            plan, Train(methods=[method], epochs=epochs, learning_rate=LEARNING_RATE), out, out
        )


if __name__ == "__main__":
    train(Path(sys.argv[1]), int(sys.argv[2]), list(map(float, sys.argv[3:])))
