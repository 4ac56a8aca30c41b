"""Finds the verb-adverb pairs of all datasets, loading the parser once."""

from pipeline import paths
from pipeline.compute.cluster import using_ray
from pipeline.config.params import Params
from pipeline.mining.lexicon import open_lexicon
from pipeline.mining.pairs import Miner
from pipeline.mining.uncovered import uncovered_words
from pipeline.storage.schemas import CAPTIONS, PAIRS, UNCOVERED
from stages import run


def main(params: Params) -> None:
    captions = CAPTIONS.read_all(map(paths.captions_file, params.datasets))
    lexicon = open_lexicon(params.filter)
    miner = Miner(captions, lexicon, params.mining)
    with using_ray(params.ray):
        pairs = miner.find_pairs()
        uncovered = uncovered_words(miner, lexicon)
    PAIRS.write(pairs, paths.PAIRS_FILE)
    UNCOVERED.write(uncovered, paths.UNCOVERED_FILE)
    print(f"Found {len(pairs):,} pairs.")


if __name__ == "__main__":
    run(main)
