"""adverbs verify"""

from pathlib import Path

import numpy as np
import torch

from pipeline.errors import UserError
from pipeline.features.backbones.i3d import load_i3d
from pipeline.storage import assets

# What DeepMind's networks make of their sample: its class, and by channels the norm of the logits.
PLAYING_CRICKET = 227
PUBLISHED = {3: (assets.I3D_RGB, 87.1089), 2: (assets.I3D_FLOW, 63.2528)}
TOLERANCE = 0.01


def run(sample: Path, weights: Path | None) -> None:
    try:
        video = torch.from_numpy(np.load(sample)).float()
    except (OSError, ValueError, TypeError, EOFError) as error:
        raise UserError(f"{sample} is not an NPY array: {error}") from error
    if video.ndim != 5 or video.shape[4] not in PUBLISHED or video.shape[1] < 16:
        raise UserError(
            f"{sample} has the shape {list(video.shape)}, so is not the cricket sample."
        )
    pinned, published_norm = PUBLISHED[video.shape[4]]
    network = load_i3d(weights or assets.fetch(pinned, assets.supply("--weights")), video.shape[4])
    logits = network.logits(network(video))[0]
    top, norm = int(logits.argmax()), float(logits.norm())
    found = f"Class {top} with logits of norm {norm:.4f}"
    if top != PLAYING_CRICKET or abs(norm - published_norm) > TOLERANCE:
        raise UserError(f"{found}, where DeepMind has {PLAYING_CRICKET} and {published_norm}.")
    print(f"{found}: playing cricket, as DeepMind has it.")
