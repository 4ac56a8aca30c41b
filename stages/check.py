"""Finds every file and model before any work starts."""

from pathlib import Path

from pipeline import assets, paths
from pipeline.captions.lexicon import load_lexicon
from pipeline.features.streams import open_streams
from pipeline.features.text import find_encoder
from pipeline.files import write_text
from pipeline.learning.methods import find_method
from pipeline.params import Params
from stages import common


def main(params: Params) -> None:
    for method in params.train.methods:
        find_method(method)
    for name, task in params.tasks.items():
        for method in task.methods or ():
            find_method(method)
        if task.checkpoint:
            assets.existing(task.checkpoint, f"tasks.{name}.checkpoint")
    for name, dataset in params.datasets.items():
        for key, path in {"captions": dataset.captions, "clips": dataset.clips}.items():
            is_fetched = params.published and Path(path).is_relative_to(paths.PUBLISHED_DIR)
            if not (is_fetched or paths.is_edited(path) or paths.is_rendered(path, params.demo)):
                assets.existing(path, f"datasets.{name}.{key}")
    load_lexicon(assets.existing(params.filter.lexicon, "filter.lexicon"))
    open_streams(params.streams)
    find_encoder(params.text.encoder)
    if any(dataset.format != "annotations" for dataset in params.datasets.values()):
        assets.spacy_model(params.mining.model)
    # The same bytes every time: this puts the other stages after this one, and never reruns them.
    write_text(paths.CHECKED_FILE, "Every file and model that the params name was found.\n")


if __name__ == "__main__":
    common.run(main)
