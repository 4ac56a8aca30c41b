"""The words that the mining stages share."""

from dataclasses import replace

from pipeline import paths
from pipeline.config.params import Params
from pipeline.datasets.published import MINED_DATASETS, read_antonyms
from pipeline.mining.lexicon import Lexicon, load_lexicon
from pipeline.storage.files import locate


def open_lexicon(params: Params) -> Lexicon:
    lexicon = load_lexicon(locate(params.filter.lexicon))
    if params.filter.clusters == "lexicon":
        return lexicon
    folders = [paths.PUBLISHED_DIR / "datasets" / name for name in MINED_DATASETS]
    lexicon = lexicon.with_clusters_of([folder / "annotations.csv" for folder in folders])
    return replace(lexicon, antonym_of=dict(p for f in folders for p in read_antonyms(f).to_numpy()))
