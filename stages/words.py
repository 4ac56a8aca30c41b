"""Lists the frequent words that no cluster holds, each with its nearest cluster."""

from functools import partial

from pipeline import paths
from pipeline.config.params import Params
from pipeline.features.text import known_vectors
from pipeline.mining.uncovered import with_nearest_clusters
from pipeline.reporting.uncovered import uncovered_page
from pipeline.storage.files import write_text
from pipeline.storage.schemas import UNCOVERED
from stages import run
from stages.lexicon import open_lexicon


def main(params: Params) -> None:
    embed = partial(known_vectors, encoder=params.text.encoder)
    words = with_nearest_clusters(UNCOVERED.read(paths.UNCOVERED_FILE), open_lexicon(params), embed)
    write_text(paths.REPORTS_DIR / "uncovered_words.md", uncovered_page(words))


if __name__ == "__main__":
    run(main)
