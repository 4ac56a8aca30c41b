"""Checks I3D weights against the results that DeepMind published for its sample video."""

from pathlib import Path

import numpy as np
import torch

from pipeline.errors import UserError
from pipeline.features.backbones.i3d import load_i3d
from pipeline.storage import assets

PLAYING_CRICKET = 227  # The sample's class in Kinetics-400.
# By the number of channels: the checkpoint, and the norm of its logits for the sample.
PUBLISHED = {3: (assets.I3D_RGB, 87.1089), 2: (assets.I3D_FLOW, 63.2528)}
TOLERANCE = 0.01


def check_weights(sample: Path, weights: Path | None) -> str:
    """Returns a sentence if the results agree with DeepMind's, and otherwise raises UserError."""
    try:
        video = torch.from_numpy(np.load(sample)).float()
    except (OSError, ValueError, TypeError, EOFError) as error:
        raise UserError(f"{sample} is not an NPY array: {error}") from error
    if video.ndim != 5 or video.shape[4] not in PUBLISHED or video.shape[1] < 16:
        raise UserError(
            f"{sample} has the shape {list(video.shape)}, so it is not the cricket sample."
        )
    channels = video.shape[4]
    pinned, published_norm = PUBLISHED[channels]
    network = load_i3d(weights or assets.fetch(pinned, assets.supply("--weights")), channels)
    logits = network.logits(network(video))[0]
    top_class = int(logits.argmax())
    norm = float(logits.norm())
    result = f"Class {top_class} with logits of norm {norm:.4f}"
    if top_class != PLAYING_CRICKET or abs(norm - published_norm) > TOLERANCE:
        raise UserError(f"{result}, but DeepMind has {PLAYING_CRICKET} and {published_norm}.")
    return f"{result}: playing cricket, which agrees with DeepMind's result."
