"""Vectors for the names of actions and adverbs, from word vectors or a sentence encoder."""

import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from tqdm import tqdm

from pipeline.errors import UserError
from pipeline.storage import assets
from pipeline.storage.files import fingerprint, store
from pipeline.storage.schemas import ACTION_VECTORS
from pipeline.storage.tables import kept, labelled

SETTING = "text.encoder"
LEAST_WORDS_OF_DESCRIPTION = 6
GLOVE_MEMBER = "glove.6B.300d.txt"
# Raise this when a sentence encoder would give the same text another vector.
ALGORITHM_VERSION = 2
TEXTS_PER_FILE = 2048  # In the store. A kill loses at most this many.

Vectors = dict[str, NDArray[np.float32]]


def find_encoder(encoder: str) -> Path:
    """A file of word vectors, or the folder of a transformers model."""
    if encoder == "glove":
        return assets.fetch(assets.GLOVE, assets.supply(SETTING))
    if assets.is_word_vector_file(encoder):
        return assets.existing(encoder, SETTING)
    return assets.hub_model(encoder, SETTING)


def known_vectors(names: list[str], encoder: str, use_store: bool = False) -> Vectors:
    """A vector for each name, except those with a word that a file of word vectors lacks.

    With `use_store`, a sentence encoder sees each text only once, and shows its progress.
    """
    path = find_encoder(encoder)
    if path.is_file():
        return _average_words(names, path)
    return _encode_sentences(names, path, use_store)


def embed_names(
    names: list[str], encoder: str, optional: Sequence[str] = (), use_store: bool = False
) -> Vectors:
    """A vector for every name, and for those of the `optional` names that have one."""
    vectors = known_vectors([*names, *optional], encoder, use_store)
    if missing := sorted(set(names) - vectors.keys()):
        raise UserError(
            f"{encoder} has no vector for {', '.join(missing)}. Rename those actions in the "
            f"lexicon, or set {SETTING} to a sentence encoder."
        )
    return vectors


def embed_annotations(annotations: pd.DataFrame, encoder: str, with_phrases: bool) -> pd.DataFrame:
    """An ACTION_VECTORS table of the actions and adverbs, and perhaps of their phrases."""
    labels = labelled(annotations)[["action", "adverb", "antonym"]].drop_duplicates()
    texts = {*labels["adverb"], *labels["antonym"]}
    if with_phrases:
        for action, adverb, antonym in labels.itertuples(index=False):
            texts |= {f"{action} {adverb}", f"{action} {antonym}"}
    actions = sorted(kept(annotations)["action"].unique())
    return ACTION_VECTORS.of(embed_names(actions, encoder, sorted(texts), use_store=True).items())


def vectors_in(table: pd.DataFrame) -> Vectors:
    """The vectors of an ACTION_VECTORS table, by text."""
    if table.empty:
        return {}
    numbers = table["vector"].list.flatten().to_numpy(np.float32)
    return dict(zip(table["action"], numbers.reshape(len(table), -1), strict=True))


def _lines(path: Path) -> Iterator[str]:
    file = zipfile.Path(path, GLOVE_MEMBER) if zipfile.is_zipfile(path) else path
    if not file.exists():
        raise UserError(f"{SETTING}: {path} has no {GLOVE_MEMBER}. Name an unzipped file instead.")
    with file.open(encoding="utf-8-sig", errors="replace") as lines:
        yield from lines


def _words(text: str) -> list[str]:
    return [bare for word in text.lower().split() if (bare := word.strip('.,;:()"“”'))]


def _read_word_vectors(words: set[str], path: Path) -> Vectors:
    vectors: Vectors = {}
    for line in _lines(path):
        word, _, numbers = line.partition(" ")
        if word in words and word not in vectors:
            vectors[word] = np.array(numbers.split(), np.float32)
            if len(vectors) == len(words):
                break
    return vectors


def _average_words(names: list[str], path: Path) -> Vectors:
    word_vectors = _read_word_vectors({word for name in names for word in _words(name)}, path)
    averages = {}
    for name in names:
        words = _words(name)
        vectors = [word_vectors[word] for word in words if word in word_vectors]
        # A short name needs all of its words, but a description can do without a rare one.
        if vectors and len(vectors) >= min(len(words), LEAST_WORDS_OF_DESCRIPTION):
            averages[name] = np.mean(vectors, axis=0)
    return averages


def _stored_vectors(texts: set[str], folder: Path) -> Vectors:
    """Those that the store has. It skips a damaged file, whose texts are then encoded again."""
    vectors: Vectors = {}
    for file in sorted(folder.glob("*.parquet")):
        stored = vectors_in(ACTION_VECTORS.read_or_empty(file))
        vectors |= {text: stored[text] for text in texts & stored.keys()}
    return vectors


def _encode_sentences(texts: list[str], model: Path, use_store: bool) -> Vectors:
    vectors: Vectors = {}
    if use_store:
        folder = store("texts", fingerprint(assets.folder_fingerprint(model), ALGORITHM_VERSION))
        vectors = _stored_vectors(set(texts), folder)
    if missing := sorted(set(texts) - vectors.keys()):
        from pipeline.features.sentences import encode_sentences  # Importing torch is slow.

        with tqdm(None, "Encoding", len(missing), unit=" texts", disable=not use_store) as progress:
            for first in range(0, len(missing), TEXTS_PER_FILE):
                part = missing[first : first + TEXTS_PER_FILE]
                encoded = dict(zip(part, encode_sentences(part, model, SETTING), strict=True))
                if use_store:
                    file = folder / f"{fingerprint(part)}.parquet"
                    ACTION_VECTORS.write(ACTION_VECTORS.of(encoded.items()), file)
                vectors |= encoded
                progress.update(len(part))
    return {text: vectors[text] for text in texts}
