"""What the paper's Figure 8 shows of a clip: the attention to each second, and pseudo-labels."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from pipeline import paths
from pipeline.config.params import Selection
from pipeline.learning.checkpoints import load_model
from pipeline.learning.data.features import Features
from pipeline.learning.models.descriptions import MODEL_FILE
from pipeline.learning.pseudo_labels import propose
from pipeline.storage.schemas import CLIP_KEY, PSEUDO_LABELS
from pipeline.storage.tables import records

MAX_SECONDS_SHOWN = 30


@torch.no_grad()
def inspect_rows(
    run_folder: Path, rows: pd.DataFrame, k: int | None, selection: Selection
) -> Iterator[dict[str, Any]]:
    """Each row's `attention` and, unless `k` is None, its `pseudo_labels`.

    A pseudo-label is an adverb, the model's confidence in it, and the adverb's threshold.
    """
    model = load_model(run_folder / MODEL_FILE)
    vocabulary = model.vocabulary
    antonym = torch.tensor(vocabulary.antonym_indices)
    thresholds = PSEUDO_LABELS.read_or_empty(run_folder / "pseudo_labels.parquet")["threshold"]
    features = Features(paths.FEATURES_DIR, list(rows[CLIP_KEY].itertuples(index=False, name=None)))
    clips = chain.from_iterable(features.by_clip(tuple(model.streams)))
    for row, seconds in zip(records(rows), clips, strict=True):
        action = vocabulary.actions.index(row["action"])
        # An action-only row has no pair of its own, so it shows the mean over all pairs.
        pairs = [n for n, pair in enumerate(vocabulary.pairs) if row["adverb"] in (None, *pair)]
        shares = model.second_shares(seconds, action)[pairs].mean(dim=0)[:MAX_SECONDS_SHOWN]
        labels = []
        if k and len(thresholds):
            distances = -model.score_clips([seconds], torch.tensor([[action]]))[0]
            adverbs, values = propose(distances, antonym, min(k, len(vocabulary.pairs)), selection)
            labels = [
                (vocabulary.adverbs[adverb], round(value, 4), round(thresholds.iloc[adverb], 4))
                for adverb, value in zip(adverbs[0].tolist(), values[0].tolist(), strict=True)
            ]
        yield {"attention": [round(share, 3) for share in shares.tolist()], "pseudo_labels": labels}
