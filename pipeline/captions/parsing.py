"""Dependency parses from spaCy, stored so that no caption is parsed twice."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl
from tqdm import tqdm

from pipeline import assets
from pipeline.files import fingerprint, store
from pipeline.tables import PARSES

# Raise this when the same caption and model would be stored differently.
ALGORITHM_VERSION = 1
CAPTIONS_PER_SHARD = 2000  # What a kill can lose: under a minute of work.
CAPTIONS_PER_BATCH = 64


def parse_captions(captions: pl.Series, model: str) -> Iterator[pl.DataFrame]:
    """PARSES tables that hold each distinct caption once between them."""
    model_folder = assets.spacy_model(model)
    weights = assets.SPACY_PACKAGES.get(model) or assets.folder_fingerprint(model_folder)
    folder = store("parses", fingerprint(weights, ALGORITHM_VERSION))
    missing = set(captions)
    for shard in sorted(folder.glob("*.parquet")):
        parses = PARSES.read(shard)
        parses = parses.filter([caption in missing for caption in parses["caption"]])
        missing.difference_update(parses["caption"])
        yield parses
    if missing:
        # Batches of like length waste no time on padding.
        by_length = sorted(missing, key=lambda caption: (len(caption), caption))
        for parses in _parse(by_length, model_folder):
            PARSES.write(parses, folder / f"{fingerprint(parses['caption'].to_list())}.parquet")
            yield parses


def _parse(captions: list[str], model_folder: Path) -> Iterator[pl.DataFrame]:
    import spacy  # Takes seconds, and a rerun with nothing to parse can do without it.

    spacy.prefer_gpu()  # type: ignore[attr-defined]
    nlp = spacy.load(model_folder, exclude=["ner"])
    with tqdm(total=len(captions), desc="Parsing", unit=" captions") as progress:
        for first in range(0, len(captions), CAPTIONS_PER_SHARD):
            shard = captions[first : first + CAPTIONS_PER_SHARD]
            # The tagger takes words in capitals for proper nouns.
            texts = (caption.lower() if caption.isupper() else caption for caption in shard)
            rows = []
            for caption, doc in zip(
                shard, nlp.pipe(texts, batch_size=CAPTIONS_PER_BATCH), strict=True
            ):
                tokens = [(t.lower_, t.lemma_.lower(), t.pos_, t.dep_, t.head.i) for t in doc]
                rows.append((caption, *map(list, zip(*tokens, strict=True))))
                progress.update()
            yield PARSES.of(rows)
