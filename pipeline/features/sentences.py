"""Runs a sentence encoder in batches, in such a way that no text can change another's vector."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from pipeline.compute.tensor_threads import tensor_pool
from pipeline.compute.threads import cores
from pipeline.features.backbones import hub
from pipeline.features.backbones.bert import Bert
from pipeline.features.backbones.transformer import Checkpoint, Layer

TOKENS_PER_BATCH = 192  # Larger batches are hardly faster, and a single query pays for a whole one.

Tokenise = Callable[[list[str]], list[list[int]]]


@lru_cache(maxsize=1)
def _load(folder: Path, setting: str) -> tuple[Tokenise, Layer]:
    """Importing transformers takes longer than encoding a study's words, so BERT does without."""
    config = hub.read_config(folder)
    if "model_type" in config and Bert.can_read(weights := Checkpoint(folder, config, setting)):
        quick = hub.quick_tokenizer(folder, config["max_position_embeddings"])
        return lambda texts: [text.ids for text in quick.encode_batch(texts)], Bert(weights)
    model = hub.load_hub_model(folder, setting)
    stock = hub.load_tokenizer(folder)
    return (
        lambda texts: stock(texts, truncation=True)["input_ids"],
        lambda ids: model(input_ids=ids).last_hidden_state,
    )


def _batches(token_counts: Sequence[int]) -> Iterator[list[int]]:
    """Yields the positions of the texts in each batch.

    Padding and the size of a batch both change the rounding. So all texts of a batch have the
    same length, that length alone sets the size, and a short batch repeats its last text.
    """
    by_length = defaultdict(list)
    for position, count in enumerate(token_counts):
        by_length[count].append(position)
    for count, positions in by_length.items():
        size = max(TOKENS_PER_BATCH // count, 1)
        for first in range(0, len(positions), size):
            batch = positions[first : first + size]
            yield batch + batch[-1:] * (size - len(batch))


def encode_sentences(texts: list[str], folder: Path, setting: str) -> NDArray[np.float32]:
    """Texts x channels: the mean of the model's last layer over each text's tokens."""
    tokenise, network = _load(folder.absolute(), setting)
    tokens = tokenise(texts)

    def encode(batch: list[int]) -> NDArray[np.float32]:
        return network(torch.tensor([tokens[n] for n in batch])).mean(dim=1).numpy()

    batches = list(_batches([len(ids) for ids in tokens]))
    vector_at: dict[int, NDArray[np.float32]] = {}
    with tensor_pool(cores()) as pool:
        for batch, vectors in zip(batches, pool.map(encode, batches), strict=True):
            vector_at.update(zip(batch, vectors, strict=True))
    return np.stack([vector_at[position] for position in range(len(texts))])
