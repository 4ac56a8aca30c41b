"""Finds the verb-adverb pairs of all datasets, loading the parser once."""

from pipeline import paths
from pipeline.compute.cluster import using_ray
from pipeline.config.params import Params
from pipeline.mining.pairs import mine_pairs
from pipeline.mining.uncovered import uncovered_words
from pipeline.storage.schemas import CAPTIONS, PAIRS, UNCOVERED
from stages import run
from stages.lexicon import open_lexicon


def main(params: Params) -> None:
    captions, lexicon = (
        CAPTIONS.read_all(map(paths.captions_file, params.datasets)),
        open_lexicon(params),
    )
    with using_ray(params.ray):
        pairs = mine_pairs(captions, lexicon, params.mining)
        uncovered = uncovered_words(captions, lexicon, params.mining)
    PAIRS.write(pairs, paths.PAIRS_FILE)
    UNCOVERED.write(uncovered, paths.UNCOVERED_FILE)
    print(f"Found {len(pairs):,} pairs.")


if __name__ == "__main__":
    run(main)
