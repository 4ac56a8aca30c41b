"""How often a model calls a clip unfamiliar: held-out clips of its own footage, and others."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from benchmarks.measure import real_data
from benchmarks.result import Result
from pipeline import paths
from pipeline.config.sections import read_yaml
from pipeline.config.study import shipped
from pipeline.features.fill import fill_stores
from pipeline.features.store import FeatureStore
from pipeline.features.streams import open_streams
from pipeline.features.streams.base import Stream
from pipeline.features.views import View
from pipeline.inference.familiarity import Familiarity
from pipeline.video.folder import videos_under, whole_clip
from pipeline.video.places import clip_key

FOOTAGE = {
    "dark": "natural/dark",
    "acted": "natural/acted",
    "Kinetics": "kinetics",
    "MSR-VTT": "msrvtt",
}
TRAINING_CLIPS, DRAWS = (20, 100), 50


def _mean_features(folder: Path) -> tuple[Tensor, list[int]]:
    """Clips x channels, from the streams of the `own` preset, and the width of each stream."""
    streams = open_streams(read_yaml(shipped() / paths.PRESETS_DIR / "own.yaml")["streams"])
    views = {name: View(stream) for name, stream in streams.items() if isinstance(stream, Stream)}
    stores = {name: FeatureStore(view.identity) for name, view in views.items()}
    clips = list(map(whole_clip, videos_under(folder)))
    failures = fill_stores(clips, views, stores)
    keys = [key for key in dict.fromkeys(map(clip_key, clips)) if key not in failures]
    means = [np.stack([stored[key].mean(axis=0) for key in keys]) for stored in stores.values()]
    return torch.from_numpy(np.hstack(means)), [stream.shape[1] for stream in means]


def run() -> Result:
    means = {}
    for name, folder in FOOTAGE.items():
        means[name], widths = _mean_features(real_data() / "videos" / folder)
    rows: list[dict[str, object]] = []
    own_rates, other_rates = list[float](), list[float]()
    random = torch.Generator().manual_seed(1)
    for name, own in means.items():
        for size in TRAINING_CLIPS:
            rates = dict.fromkeys(means, 0.0)
            for _ in range(DRAWS):
                order = torch.randperm(len(own), generator=random)
                known = Familiarity.fit(own[order[:size]], torch.arange(size), widths)
                for other, clips in (means | {name: own[order[size:]]}).items():
                    rates[other] += (
                        100 * float((~known.holds(clips, widths)).float().mean()) / DRAWS
                    )
            rows.append({"Trained on": name, "Clips": size, **rates})
            own_rates.append(rates.pop(name))
            other_rates += rates.values()
    quality = {"own_clips_refused": np.mean(own_rates), "other_clips_refused": np.mean(other_rates)}
    return Result(rows, {}, {name: round(float(rate), 1) for name, rate in quality.items()})
