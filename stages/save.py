"""Makes one run the saved model, which `adverbs predict` and `adverbs search` use."""

from pipeline import paths
from pipeline.compute.tensor_threads import using_cores
from pipeline.compute.threads import cores
from pipeline.config.params import Params
from pipeline.inference.choice import choose_run
from pipeline.inference.save import Saver
from pipeline.learning.data.task import TaskData
from pipeline.learning.methods import find_method
from pipeline.learning.plan import Sweep, shared_settings
from pipeline.mining.lexicon import open_lexicon
from pipeline.reporting.card import model_card
from pipeline.reporting.results import read_results
from pipeline.storage.files import write_text
from stages import run


def main(params: Params) -> None:
    out = paths.SAVED_MODEL_DIR
    (task,) = read_results(params, [params.saved_task])
    chosen = choose_run(params.saved, task.runs, task.split)
    method = find_method(chosen["method"], params.train, task.settings)
    sweep: Sweep = {"smoothing": params.smoothing, "tau": params.tau, "k": params.k}
    shared = shared_settings(params.learning, params.pseudo_labels, sweep)
    saver = Saver(task.name, TaskData.read(task.name), chosen, method, shared)
    with using_cores(cores()):
        model = saver.save(params.streams, params.text, open_lexicon(params.filter), out)
        write_text(out / "README.md", model_card(model, task, saver.reliability(model)))
    print(f"{out} is {chosen['title']}, from the task {task.name} ({chosen['regime']}).")


if __name__ == "__main__":
    run(main)
