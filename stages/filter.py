"""Clusters and filters the mined pairs of all datasets together, and applies the reviews."""

from pipeline import paths
from pipeline.config.params import Params
from pipeline.mining.filters import filter_pairs
from pipeline.mining.lexicon import open_lexicon
from pipeline.storage.schemas import ANNOTATIONS, PAIRS, VERDICTS
from pipeline.storage.tables import account, counted
from stages import run


def main(params: Params) -> None:
    pairs = PAIRS.read(paths.PAIRS_FILE)
    lexicon = open_lexicon(params.filter)
    annotations, verdicts = filter_pairs(pairs, lexicon, params.filter, paths.REVIEWS_DIR)
    ANNOTATIONS.write(annotations, paths.ANNOTATIONS_FILE)
    VERDICTS.write(verdicts, paths.VERDICTS_FILE)
    for name, table in {"Pairs": annotations, "Verdicts": verdicts}.items():
        if not table.empty:
            print(f"{name}:", counted(account(table)))


if __name__ == "__main__":
    run(main)
