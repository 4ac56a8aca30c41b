"""A vector for each action's name, from word vectors or a sentence encoder."""

import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from pipeline.errors import UserError
from pipeline.features.backbones.hub import load_hub_model
from pipeline.storage import assets
from pipeline.storage.files import locate

SETTING = "text.encoder"
LEAST_WORDS_OF_DESCRIPTION = 6
GLOVE_MEMBER = "glove.6B.300d.txt"


def find_encoder(encoder: str) -> Path:
    """A file of word vectors, or the folder of a transformers model."""
    if encoder == "glove":
        return assets.fetch(assets.GLOVE, assets.supply(SETTING))
    if locate(encoder).is_file() or encoder.lower().endswith(assets.VECTOR_SUFFIXES):
        return assets.existing(encoder, SETTING)
    return assets.hub_model(encoder, SETTING)


def known_vectors(names: list[str], encoder: str) -> dict[str, NDArray[np.float32]]:
    """Leaves out the names with a word that a file of word vectors lacks."""
    path = find_encoder(encoder)
    if path.is_file():
        return _average_words(names, path)
    return dict(zip(names, _encode_sentences(names, path), strict=True))


def embed_names(
    names: list[str], encoder: str, optional: Sequence[str] = ()
) -> dict[str, NDArray[np.float32]]:
    vectors = known_vectors([*names, *optional], encoder)
    if missing := sorted(set(names) - vectors.keys()):
        raise UserError(
            f"{encoder} has no vector for {', '.join(missing)}. Rename those actions in the "
            f"lexicon, or set {SETTING} to a sentence encoder."
        )
    return vectors


def _lines(path: Path) -> Iterator[str]:
    file = zipfile.Path(path, GLOVE_MEMBER) if zipfile.is_zipfile(path) else path
    if not file.exists():
        raise UserError(f"{SETTING}: {path} has no {GLOVE_MEMBER}. Name an unzipped file instead.")
    with file.open(encoding="utf-8-sig", errors="replace") as lines:
        yield from lines


def _words(text: str) -> list[str]:
    return [bare for word in text.lower().split() if (bare := word.strip('.,;:()"“”'))]


def _average_words(names: list[str], path: Path) -> dict[str, NDArray[np.float32]]:
    wanted = {word for name in names for word in _words(name)}
    vectors = {}
    for line in _lines(path):
        word, _, numbers = line.partition(" ")
        if word in wanted:
            vectors[word] = np.array(numbers.split(), np.float32)
            wanted.remove(word)
            if not wanted:
                break
    # A name needs all of its words, but a description can do without a rare one.
    found = {name: [vectors[word] for word in _words(name) if word in vectors] for name in names}
    return {
        name: np.mean(own, axis=0)
        for name, own in found.items()
        if own and (len(own) == len(_words(name)) or len(own) >= LEAST_WORDS_OF_DESCRIPTION)
    }


@torch.inference_mode()
def _encode_sentences(names: list[str], folder: Path) -> NDArray[np.float32]:
    from transformers import AutoTokenizer

    model = load_hub_model(folder, SETTING)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    # One at a time, so that a name's vector does not depend on the others, even in its last bit.
    states = [
        model(**tokenizer(name, truncation=True, return_tensors="pt")).last_hidden_state
        for name in names
    ]
    return torch.cat([tokens.mean(dim=1) for tokens in states]).numpy()
