"""Parses captions with spaCy, and stores the parses so that no caption is parsed twice."""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import cache, cached_property, partial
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
CAPTIONS_PER_SHARD = 1000  # A killed run loses only the shards that were being parsed.
CHARACTERS_PER_BATCH = 6000  # This is enough for full speed, and it bounds the model's memory.


class Parser:
    """Gives the parses of any of `captions`. It reads the store once, when it is first used."""

    def __init__(self, model: str, captions: pd.Series) -> None:
        self._model = model
        self._captions = captions

    @cached_property
    def _folder(self) -> Path:
        model_folder = assets.spacy_model(self._model)
        weights = assets.SPACY_PACKAGES.get(self._model) or assets.folder_fingerprint(model_folder)
        return store("parses", fingerprint(weights, ALGORITHM_VERSION))

    @cached_property
    def _shards(self) -> list[pd.DataFrame]:
        """The PARSES tables that have been read or parsed so far. No caption is in two of them."""
        wanted = set(self._captions.tolist())
        shards = [PARSES.of([])]
        for file in sorted(self._folder.glob("*.parquet")):
            shard = PARSES.read_or_empty(file)
            shards.append(shard.loc[[text in wanted for text in shard["caption"].tolist()]])
            wanted.difference_update(shards[-1]["caption"].tolist())
        return shards

    def parse(self, requests: list[list[str]]) -> Generator[pd.DataFrame]:
        """Yields a PARSES table for each list of captions. Closing the generator stops the work.

        All requests share one set of workers, so a cluster loads the model only once.
        """
        if not any(requests):
            yield from (PARSES.of([]) for _ in requests)
            return
        parsed = {text for shard in self._shards for text in shard["caption"].tolist()}
        with closing(self._parse_and_store(requests, set(parsed))) as new_shards:
            for captions in requests:
                missing = set(captions) - parsed
                with _progress_bar(len(missing)) as bar:
                    while not missing <= parsed:
                        self._shards.append(next(new_shards))
                        texts = self._shards[-1]["caption"].tolist()
                        parsed.update(texts)
                        bar.update(len(missing.intersection(texts)))
                parses = pd.concat(self._shards)
                yield parses[parses["caption"].isin(captions)]

    def _parse_and_store(
        self, requests: list[list[str]], done: set[str]
    ) -> Generator[pd.DataFrame]:
        shards = []
        for captions in requests:
            by_length = sorted(set(captions) - done, key=lambda text: (len(text), text))
            done.update(by_length)
            for first in range(0, len(by_length), CAPTIONS_PER_SHARD):
                shards.append(by_length[first : first + CAPTIONS_PER_SHARD])
        for parses in cluster.spread(partial(_parse_shards, self._model), shards, per_core=0):
            name = fingerprint(parses["caption"].tolist())
            PARSES.write(parses, self._folder / f"{name}.parquet")
            yield parses


def _progress_bar(total: int) -> Any:
    return tqdm(desc="Parsing", total=total, unit=" captions", disable=not total)


def _parse_shards(model: str, shards: Sequence[list[str]]) -> Iterator[pd.DataFrame]:
    return (_parse(shard, assets.spacy_model(model)) for shard in shards)


@cache
def _load(model_folder: Path) -> Any:
    # These imports take seconds, and a rerun with nothing to parse does not need them.
    import spacy

    from pipeline.mining.encoder import pack_encoders

    nlp = spacy.load(model_folder, exclude=["ner"])
    pack_encoders(nlp)
    return nlp


def _in_sentence_case(caption: str) -> str:
    """Lowers words in capitals or In Title Case, which the tagger would read as names."""
    words = caption.split()
    if 2 * sum(word[0].isupper() for word in words[1:]) > len(words) - 1:
        return caption.lower()
    return re.sub(r"\b[A-Z]{4,}\b", lambda word: word[0].lower(), caption)


def _parse(captions: list[str], model_folder: Path) -> pd.DataFrame:
    """Returns a PARSES table. The captions must be sorted, with the shortest first."""
    nlp = _load(model_folder)
    batch_size = max(CHARACTERS_PER_BATCH // len(captions[-1]), 1)
    with nlp.memory_zone():  # Otherwise spaCy keeps every word that it has seen.
        docs = nlp.pipe(map(_in_sentence_case, captions), batch_size=batch_size)
        return PARSES.of((text, *columns_of(doc)) for text, doc in zip(captions, docs, strict=True))


def columns_of(doc: Any) -> Iterator[list[Any]]:
    """Yields the words, lemmas, tags, relations and heads of a spaCy document."""
    tokens = [(t.lower_, t.lemma_.lower(), t.pos_, t.dep_, t.head.i) for t in doc]
    return map(list, zip(*tokens, strict=True))
