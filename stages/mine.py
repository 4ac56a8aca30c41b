"""Finds the verb-adverb pairs of all datasets, loading the parser once."""

from pipeline.captions.mining import mine_pairs
from pipeline.params import Params
from pipeline.tables import CAPTIONS, PAIRS
from stages import common


def main(params: Params) -> None:
    captions = CAPTIONS.read_named(common.CAPTIONS_DIR, params.datasets)
    pairs = mine_pairs(captions, params.mining.model)
    PAIRS.write(pairs, common.PAIRS_FILE)
    print(f"Found {pairs.height:,} verb-adverb pairs.")


if __name__ == "__main__":
    common.run(main)
