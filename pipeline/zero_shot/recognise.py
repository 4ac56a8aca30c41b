"""Recognises which of some named actions a video shows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import normalize

from pipeline.errors import BadClipError, UserError
from pipeline.features.arrays import join_streams
from pipeline.features.recorded import reopen_streams
from pipeline.features.run_streams import ClipJob, extract_clips
from pipeline.features.streams.xclip import XClip, XClipSettings
from pipeline.features.views import View
from pipeline.learning.models.descriptions import MODEL_FILE, HeadDescription
from pipeline.video.decode import Span, read_video_info
from pipeline.zero_shot.heads import HEADS

MIN_WINDOW_SECONDS = 8  # A video is cut into windows of 8 to 16 seconds.
MAX_TILES = 8
Classifier = Callable[[Tensor], Tensor]  # From windows x channels to logits of windows x classes.


def _tiles(width: int, height: int) -> list[Span]:
    """Cuts a picture of 1.85:1 or wider into squares, because streams see only its middle."""
    count = min(int(width / height + 0.15), MAX_TILES)
    if count < 2:
        return [Span()]
    half_side = height / width / 2
    middles = ((n + 0.5) / count for n in range(count))
    return [Span(box=(middle - half_side, 0, middle + half_side, 1)) for middle in middles]


def _open_xclip(model: str | None, texts: list[str]) -> tuple[dict[str, View], Classifier]:
    stream = XClip(XClipSettings(model=model) if model else XClipSettings(), "--model")
    stream.samples_whole = True
    classes = torch.tensor(stream.text_vectors(texts))
    return {"xclip": View(stream)}, lambda means: normalize(means) @ classes.T


def _open_head(folder: Path, texts: list[str]) -> tuple[dict[str, View], Classifier]:
    # These import pandas, which X-CLIP does without.
    from pipeline.features.text import embed_names
    from pipeline.zero_shot.encoders import StoredMeans

    path = folder / MODEL_FILE
    description = HeadDescription.read_header(path)
    if isinstance(description.streams, str):
        raise UserError(f"{path} was trained with R(2+1)D. Use a head on stored streams.")
    views = reopen_streams(description.streams, description.identities, folder)
    encoder = StoredMeans(torch.empty(0), list(description.stream_widths.values()))
    head = HEADS[description.method](*description.widths)
    nn.ModuleDict({"encoder": encoder, "head": head}).eval().load_state_dict(load_file(path))
    vectors = embed_names(texts, description.encoder)
    classes = normalize(torch.tensor(np.stack([vectors[text] for text in texts])))
    return views, lambda means: head.logits(encoder.standardise(means), classes)


class Recogniser:
    def __init__(
        self, classes: dict[str, str], model: str | None = None, frame_rate: float | None = None
    ) -> None:
        """`classes` maps each name to its text. `model` is a head's folder or an X-CLIP model."""
        self._names = list(classes)
        self._frame_rate = frame_rate
        # An X-CLIP folder has a weights file of the same name, but it also has a config.
        if model and Path(model, MODEL_FILE).exists() and not Path(model, "config.json").exists():
            self._views, self._classify = _open_head(Path(model), list(classes.values()))
        else:
            self._views, self._classify = _open_xclip(model, list(classes.values()))

    def _tile_jobs(self, video: Path) -> list[ClipJob]:
        try:
            _, width, height = read_video_info(video, self._frame_rate)
        except BadClipError:
            width = height = 1  # Extraction will report what is wrong.
        spans = [replace(tile, frame_rate=self._frame_rate) for tile in _tiles(width, height)]
        return [ClipJob("", video.absolute(), span, list(self._views)) for span in spans]

    def recognise_each(self, videos: Sequence[Path]) -> Iterator[dict[str, float] | UserError]:
        """Yields each video's confidences, highest first, or an error if it cannot be read.

        A class's confidence is the highest that it gets in any window of any tile.
        """
        jobs_by_video = list(map(self._tile_jobs, videos))
        outcomes = extract_clips(self._views, [job for jobs in jobs_by_video for job in jobs])
        for video, jobs in zip(videos, jobs_by_video, strict=True):
            windows: list[Tensor] = []
            failure = None
            for _, features in islice(outcomes, len(jobs)):
                if isinstance(features, BadClipError):
                    failure = UserError(f"{video} is {features.reason}: {features}.")
                    continue
                seconds = torch.from_numpy(join_streams(features, self._views))
                windows += seconds.tensor_split(max(len(seconds) // MIN_WINDOW_SECONDS, 1))
            yield failure or self._confidences(windows)
        outcomes.close()

    def _confidences(self, windows: list[Tensor]) -> dict[str, float]:
        logits = self._classify(torch.stack([window.mean(dim=0) for window in windows]))
        ranked = logits.softmax(dim=1).amax(dim=0).sort(descending=True, stable=True)
        return {self._names[n]: float(f"{score:.4g}") for score, n in zip(*ranked, strict=True)}
