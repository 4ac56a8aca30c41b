"""Dependency parses from spaCy, stored so that no caption is parsed twice."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from pipeline.compute import cluster
from pipeline.storage import assets
from pipeline.storage.files import fingerprint, store
from pipeline.storage.schemas import PARSES

# Raise this when the same caption and model would be stored differently.
ALGORITHM_VERSION = 2
CAPTIONS_PER_SHARD = 1000  # What a kill can lose: half a minute of work.
CHARACTERS_PER_BATCH = 6000  # Enough for full speed. Memory depends on this alone.


def parse_captions(captions: pd.Series, model: str) -> Iterator[pd.DataFrame]:
    """PARSES tables that hold each distinct caption once between them."""
    wanted = set(captions.tolist())
    if not wanted:
        return
    model_folder = assets.spacy_model(model)
    weights = assets.SPACY_PACKAGES.get(model) or assets.folder_fingerprint(model_folder)
    folder = store("parses", fingerprint(weights, ALGORITHM_VERSION))
    for shard in sorted(folder.glob("*.parquet")):
        parses = PARSES.read_or_empty(shard)
        parses = parses.loc[[caption in wanted for caption in parses["caption"].tolist()]]
        wanted.difference_update(parses["caption"])
        yield parses

    by_length = sorted(wanted, key=lambda caption: (len(caption), caption))
    shards = [
        by_length[n : n + CAPTIONS_PER_SHARD] for n in range(0, len(wanted), CAPTIONS_PER_SHARD)
    ]
    with tqdm(desc="Parsing", total=len(wanted), unit=" captions", disable=not wanted) as progress:
        for parses in cluster.spread(partial(_parse_shards, model), shards, per_core=0):
            PARSES.write(parses, folder / f"{fingerprint(parses['caption'].to_list())}.parquet")
            progress.update(len(parses))
            yield parses


def _parse_shards(model: str, shards: Sequence[list[str]]) -> Iterator[pd.DataFrame]:
    return (_parse(shard, assets.spacy_model(model)) for shard in shards)


@cache
def _load(model_folder: Path) -> Any:
    import spacy  # These take seconds, and a rerun with nothing to parse can do without them.

    from pipeline.mining.encoder import pack_encoders

    nlp = spacy.load(model_folder, exclude=["ner"])
    pack_encoders(nlp)
    return nlp


def _in_sentence_case(caption: str) -> str:
    """The tagger takes words in capitals, or In Title Case, for names."""
    words = caption.split()
    if 2 * sum(word[0].isupper() for word in words[1:]) > len(words) - 1:
        return caption.lower()
    return re.sub(r"\b[A-Z]{4,}\b", lambda word: word[0].lower(), caption)


def _parse(captions: list[str], model_folder: Path) -> pd.DataFrame:
    """`captions` come shortest first."""
    nlp = _load(model_folder)
    batch_size = max(CHARACTERS_PER_BATCH // len(captions[-1]), 1)
    with nlp.memory_zone():  # Otherwise spaCy keeps every word that it has met.
        docs = nlp.pipe(map(_in_sentence_case, captions), batch_size=batch_size)
        return PARSES.of((text, *columns_of(doc)) for text, doc in zip(captions, docs, strict=True))


def columns_of(doc: Any) -> Iterator[list[Any]]:
    """The words, lemmas, tags, relations and heads of a spaCy document."""
    tokens = [(t.lower_, t.lemma_.lower(), t.pos_, t.dep_, t.head.i) for t in doc]
    return map(list, zip(*tokens, strict=True))
