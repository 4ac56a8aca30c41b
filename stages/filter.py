"""Clusters and filters the mined pairs of all datasets together."""

from pipeline.captions.filters import annotate
from pipeline.captions.lexicon import load_lexicon
from pipeline.files import locate
from pipeline.params import Params
from pipeline.tables import ANNOTATIONS, PAIRS, account
from stages import common


def main(params: Params) -> None:
    lexicon = load_lexicon(locate(params.filter.lexicon))
    annotations = annotate(PAIRS.read(common.PAIRS_FILE), lexicon, params.filter)
    ANNOTATIONS.write(annotations, common.ANNOTATIONS_FILE)
    print(", ".join(f"{reason} {rows:,}" for reason, rows in account(annotations).items()))


if __name__ == "__main__":
    common.run(main)
