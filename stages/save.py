"""Makes one run the saved model, which `adverbs predict` and `adverbs search` use."""

from pipeline import paths
from pipeline.compute.tensor_threads import using_cores
from pipeline.compute.threads import cores
from pipeline.config.params import Params
from pipeline.inference.save import Saver, choose_run
from pipeline.reporting.card import model_card
from pipeline.storage.files import write_text
from stages import run
from stages.findings import read_task
from stages.lexicon import open_lexicon
from stages.runner import open_runner


def main(params: Params) -> None:
    task, out = read_task(params, params.saved_task), paths.MODELS_DIR / "saved"
    run = choose_run(params.saved, task.without_ablations(task.runs), task.split)
    saver = Saver(params, task.name, run, open_runner(params, task.name).data, task.split)
    with using_cores(cores()):
        model = saver.save(open_lexicon(params), out)
        write_text(out / "README.md", model_card(model, task, saver.reliability(model)))
    print(f"{out} is {run['title']}, from the task {task.name} ({run['regime']}).")


if __name__ == "__main__":
    run(main)
