"""Which of some named actions a video shows."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import normalize

from pipeline.errors import UserError
from pipeline.features.extract import Job, extract_clips
from pipeline.features.shards import refuse_other_features
from pipeline.features.streams import open_streams
from pipeline.features.streams.base import Stream
from pipeline.features.streams.xclip import XClip, XClipSettings
from pipeline.features.text import embed_names
from pipeline.features.views import View
from pipeline.learning.models.checkpoints import MODEL_FILE
from pipeline.video.decode import Span, probe_video
from pipeline.video.faults import BadClipError
from pipeline.video.isolation import isolated
from pipeline.zero_shot.encoders import StoredMeans
from pipeline.zero_shot.heads import HEADS
from pipeline.zero_shot.training import FORMAT

SECONDS_PER_WINDOW = 8  # Up to twice that is judged as one.
MOST_TILES = 8
Logits = Callable[[Tensor], Tensor]  # From windows x channels to windows x classes.


def _tiles(width: int, height: int) -> list[Span]:
    """Streams see the middle square. That is most of a picture up to 16:9, but not of a wider."""
    tiles = min(int(width / height + 0.15), MOST_TILES)
    if tiles < 2:
        return [Span()]
    half = height / width / 2
    middles = ((n + 0.5) / tiles for n in range(tiles))
    return [Span(box=(middle - half, 0, middle + half, 1)) for middle in middles]


def _xclip(model: str | None, texts: list[str]) -> tuple[dict[str, View], Logits]:
    stream = XClip(XClipSettings(model=model) if model else XClipSettings(), "--model")
    stream.samples_whole = True
    classes = torch.tensor(stream.text_vectors(texts))
    return {"xclip": View(stream)}, lambda means: normalize(means) @ classes.T


def _trained_head(path: Path, texts: list[str]) -> tuple[dict[str, View], Logits]:
    with safe_open(path, "pt") as file:
        known = json.loads((file.metadata() or {}).get("adverbs", "{}"))
    if known.get("format") != FORMAT or not known["stream_widths"]:
        raise UserError(f"{path} is not a zero-shot head of format {FORMAT} on stored streams.")
    views = {}
    for name, stream in open_streams(known["streams"], str(path)).items():
        if not isinstance(stream, Stream):
            raise UserError(f"{path} was trained on imported features, so it cannot watch a video.")
        views[name] = View(stream)
        refuse_other_features(
            f"{path} was trained on {name}",
            known["identities"][name],
            views[name].identity_like(known["identities"][name]),
        )
    encoder = StoredMeans(torch.empty(0), list(known["stream_widths"].values()))
    head = HEADS[known["method"]](*known["widths"])
    nn.ModuleDict({"encoder": encoder, "head": head}).eval().load_state_dict(load_file(path))
    vectors = embed_names(texts, known["encoder"])
    classes = normalize(torch.tensor(np.stack([vectors[text] for text in texts])))
    return views, lambda means: head.logits(encoder.layout(means)[:, 0].float(), classes)


class Recogniser:
    def __init__(
        self, classes: dict[str, str], model: str | None = None, frame_rate: float | None = None
    ) -> None:
        """`classes` has each one's text. `model` is a trained head's folder, or an X-CLIP model."""
        self._names, texts = list(classes), list(classes.values())
        self._frame_rate = frame_rate
        is_head = model is not None and Path(model, MODEL_FILE).exists()
        self._views, self._logits = (
            _trained_head(Path(str(model), MODEL_FILE), texts)
            if is_head and not Path(str(model), "config.json").exists()
            else _xclip(model, texts)
        )

    def _jobs(self, video: Path) -> list[Job]:
        try:
            ((_, width, height),) = isolated(probe_video, video.absolute(), self._frame_rate)
        except BadClipError:
            width = height = 1  # Extraction will say what is wrong.
        return [
            Job("", video.absolute(), replace(span, frame_rate=self._frame_rate), list(self._views))
            for span in _tiles(width, height)
        ]

    def recognise_each(self, videos: Sequence[Path]) -> Iterator[dict[str, float] | UserError]:
        """Each class's confidence, highest first: the most that any part of the video gives it."""
        jobs = list(map(self._jobs, videos))
        outcomes = extract_clips(self._views, [job for own in jobs for job in own])
        for video, own in zip(videos, jobs, strict=True):
            windows, failure = list[Tensor](), None
            for _, features in islice(outcomes, len(own)):
                if isinstance(features, BadClipError):
                    failure = UserError(f"{video} is {features.reason}: {features}.")
                    continue
                shortest = min(map(len, features.values()))
                seconds = torch.from_numpy(
                    np.hstack([features[name][:shortest] for name in self._views])
                )
                windows += seconds.tensor_split(max(len(seconds) // SECONDS_PER_WINDOW, 1))
            yield failure or self._confidences(torch.stack([w.mean(dim=0) for w in windows]))
        outcomes.close()

    def _confidences(self, means: Tensor) -> dict[str, float]:
        best = self._logits(means).softmax(dim=1).amax(dim=0).sort(descending=True, stable=True)
        return {self._names[n]: float(f"{chance:.4g}") for chance, n in zip(*best, strict=True)}
