"""Vectors for the names of actions and adverbs, from word vectors or a sentence encoder."""

import zipfile
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from pipeline.compute.tensor_threads import tensor_pool
from pipeline.compute.threads import cores
from pipeline.errors import UserError
from pipeline.features.backbones.hub import load_hub_model, load_tokenizer
from pipeline.storage import assets
from pipeline.storage.schemas import ACTION_VECTORS
from pipeline.storage.tables import kept, labelled

SETTING = "text.encoder"
LEAST_WORDS_OF_DESCRIPTION = 6
GLOVE_MEMBER = "glove.6B.300d.txt"

Vectors = dict[str, NDArray[np.float32]]


def find_encoder(encoder: str) -> Path:
    """A file of word vectors, or the folder of a transformers model."""
    if encoder == "glove":
        return assets.fetch(assets.GLOVE, assets.supply(SETTING))
    if assets.is_word_vector_file(encoder):
        return assets.existing(encoder, SETTING)
    return assets.hub_model(encoder, SETTING)


def known_vectors(names: list[str], encoder: str) -> Vectors:
    """A vector for each name, except those with a word that a file of word vectors lacks."""
    path = find_encoder(encoder)
    if path.is_file():
        return _average_words(names, path)
    return dict(zip(names, _encode_sentences(names, path), strict=True))


def embed_names(names: list[str], encoder: str, optional: Sequence[str] = ()) -> Vectors:
    """A vector for every name, and for those of the `optional` names that have one."""
    vectors = known_vectors([*names, *optional], encoder)
    if missing := sorted(set(names) - vectors.keys()):
        raise UserError(
            f"{encoder} has no vector for {', '.join(missing)}. Rename those actions in the "
            f"lexicon, or set {SETTING} to a sentence encoder."
        )
    return vectors


def embed_annotations(annotations: pd.DataFrame, encoder: str) -> pd.DataFrame:
    """An ACTION_VECTORS table of the actions, the adverbs and phrases such as "fold gently"."""
    labels = labelled(annotations)[["action", "adverb", "antonym"]].drop_duplicates()
    texts = set()
    for action, adverb, antonym in labels.itertuples(index=False):
        texts |= {adverb, antonym, f"{action} {adverb}", f"{action} {antonym}"}
    actions = sorted(kept(annotations)["action"].unique())
    vectors = embed_names(actions, encoder, optional=sorted(texts))
    return ACTION_VECTORS.of((text, vector.tolist()) for text, vector in vectors.items())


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


@lru_cache(maxsize=1)
def _sentence_encoder(folder: Path) -> tuple[Any, Any]:
    return load_hub_model(folder, SETTING), load_tokenizer(folder)


def _encode_sentences(names: list[str], folder: Path) -> NDArray[np.float32]:
    model, tokenizer = _sentence_encoder(folder.absolute())
    inputs = [tokenizer(name, truncation=True, return_tensors="pt") for name in names]
    # Each name goes alone and on one thread, so that neither the other names nor the number of
    # cores can change even the last bit of its vector.
    with tensor_pool(cores()) as pool:
        vectors = pool.map(lambda tokens: model(**tokens).last_hidden_state.mean(dim=1), inputs)
        return torch.cat(list(vectors)).numpy()
