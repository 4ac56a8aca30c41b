"""Lists the frequent words that no cluster holds, each with its nearest cluster."""

from functools import partial

from pipeline import paths
from pipeline.captions.uncovered import with_nearest_clusters
from pipeline.features.text import known_vectors
from pipeline.files import write_text
from pipeline.params import Params
from pipeline.reporting.uncovered import uncovered_page
from pipeline.tables import UNCOVERED
from stages import common
from stages.lexicon import open_lexicon


def main(params: Params) -> None:
    embed = partial(known_vectors, encoder=params.text.encoder)
    words = with_nearest_clusters(UNCOVERED.read(paths.UNCOVERED_FILE), open_lexicon(params), embed)
    write_text(paths.REPORTS_DIR / "uncovered_words.md", uncovered_page(words))


if __name__ == "__main__":
    common.run(main)
