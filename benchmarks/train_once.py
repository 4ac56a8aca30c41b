"""python -m benchmarks.train_once TASK_DIR EPOCHS LAMBDA...

Trains Pseudo-Adverbs on a random task as its stage does, in a process that can be measured.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.random_task import read_task
from pipeline.compute.startup import prepare_process
from pipeline.config.params import Learning, Model, SeenCompositions, Train, Warmup
from pipeline.learning import runner
from pipeline.learning.methods import find_method
from pipeline.learning.methods.base import SharedSettings
from pipeline.learning.plan import Planner

# The paper's settings.
TASK = SeenCompositions(kind="seen_compositions", datasets=["random"], labelled=[0.05])
MODEL = Model(width=300, heads=4, dropout=0.1, inputs="raw")
LEARNING = Learning(seeds=[0], batch_size=128, margin=1, weight_decay=5e-5, shuffle_features=False)
TRAIN = Train(methods=["pseudo_adverbs"], epochs=800, learning_rate=1e-5)
SETTINGS = SharedSettings(
    margin=1, tau=0.6, smoothing=0.1, k=5, selection="max_difference", thresholding="adaptive"
)


def train(folder: Path, epochs: int, lambdas: list[float]) -> None:
    data = read_task(folder)
    planner = Planner(TASK, data.outline, LEARNING, views_alone=False)
    warm_ups = planner.warm_ups(MODEL, Warmup(epochs=1, learning_rate=1e-4, action_only=False))
    runs = planner.runs(
        [find_method("pseudo_adverbs", TRAIN)],
        TRAIN.model_copy(update={"epochs": epochs}),
        replace(SETTINGS, smoothing=lambdas[0]),
        sweep={"smoothing": lambdas},
    )
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        runner.warm_up(data, warm_ups, out)
        runner.train(data, runs, out, out)


if __name__ == "__main__":
    prepare_process()
    folder, epochs, *lambdas = sys.argv[1:]
    train(Path(folder), int(epochs), [float(value) for value in lambdas])
