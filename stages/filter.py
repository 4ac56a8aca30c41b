"""Clusters and filters the mined pairs of all datasets together, heeding the reviews."""

from pipeline import paths
from pipeline.config.params import Params
from pipeline.mining.filters import annotate, cluster
from pipeline.mining.reviews import read_verdicts
from pipeline.storage.schemas import ANNOTATIONS, PAIRS, VERDICTS
from pipeline.storage.tables import account, counted
from stages import run
from stages.lexicon import open_lexicon


def main(params: Params) -> None:
    pairs, lexicon = PAIRS.read(paths.PAIRS_FILE), open_lexicon(params)
    verdicts = read_verdicts(paths.REVIEWS_DIR, cluster(pairs, lexicon), lexicon)
    annotations = annotate(pairs, lexicon, params.filter, verdicts)
    ANNOTATIONS.write(annotations, paths.ANNOTATIONS_FILE)
    VERDICTS.write(verdicts, paths.VERDICTS_FILE)
    for name, table in {"Pairs": annotations, "Verdicts": verdicts}.items():
        if not table.empty:
            print(f"{name}:", counted(account(table)))


if __name__ == "__main__":
    run(main)
