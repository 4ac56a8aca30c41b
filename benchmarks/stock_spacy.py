"""The baseline for mining: unmodified en_core_web_trf, in float32, on every caption."""

import sys
from pathlib import Path

import pandas as pd
import spacy

from pipeline import paths
from pipeline.config.study import shipped
from pipeline.mining.filters import cluster
from pipeline.mining.grammar import Parse
from pipeline.mining.lexicon import load_lexicon
from pipeline.mining.mentions import mentions_in
from pipeline.mining.parsing import columns_of
from pipeline.storage import assets
from pipeline.storage.schemas import PAIRS
from pipeline.storage.tables import labelled


def main(table: Path, out: Path) -> None:
    lexicon = load_lexicon(shipped() / paths.LEXICON_FILE)
    nlp = spacy.load(assets.spacy_model("en_core_web_trf"))
    clips = pd.read_csv(table, dtype="str", keep_default_na=False)
    pairs = PAIRS.of(
        {"clip_id": clip_id, **mention._asdict()}
        for clip_id, doc in zip(clips["clip_id"], nlp.pipe(clips["caption"]), strict=True)
        for mention in mentions_in(doc.text, Parse(*columns_of(doc)), lexicon)
    )
    rows = labelled(cluster(pairs, lexicon))
    rows = rows.assign(clustered_action=rows["action"], clustered_adverb=rows["adverb"])
    rows[["clip_id", "clustered_action", "clustered_adverb"]].to_csv(out, index=False)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
