"""The baseline for mining: en_core_web_trf as it comes, in float32, on every caption."""

import sys
from pathlib import Path

import polars as pl
import spacy

from pipeline import paths
from pipeline.config.study import shipped
from pipeline.mining.filters import cluster
from pipeline.mining.grammar import Parse
from pipeline.mining.lexicon import load_lexicon
from pipeline.mining.pairs import mentions_in
from pipeline.mining.parsing import columns_of
from pipeline.storage import assets
from pipeline.storage.schemas import PAIRS
from pipeline.storage.tables import labelled


def main(table: Path, out: Path) -> None:
    lexicon, nlp = (
        load_lexicon(shipped() / paths.LEXICON_FILE),
        spacy.load(assets.spacy_model("en_core_web_trf")),
    )
    clips = pl.read_csv(table, infer_schema=False)
    pairs = PAIRS.of(
        {"clip_id": clip_id, **mention._asdict()}
        for clip_id, doc in zip(clips["clip_id"], nlp.pipe(clips["caption"]), strict=True)
        for mention in mentions_in(doc.text, Parse(*columns_of(doc)), lexicon)
    )
    rows = labelled(cluster(pairs, lexicon))
    rows.select("clip_id", clustered_action="action", clustered_adverb="adverb").write_csv(out)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
