"""A stream on the clip as it is, or on one of the views that FixMatch and TCL train on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.features.streams.base import Rows, Stream
from pipeline.storage.files import fingerprint
from pipeline.video import augment, decode
from pipeline.video.sampling import Sampling
from pipeline.video.snippet import Snippet

_AUGMENTATIONS = {"weak": augment.draw_weak, "strong": augment.draw_strong}


@dataclass(frozen=True)
class View:
    stream: Stream
    kind: str | None = None  # weak, strong or fast
    draw: int = 0

    @property
    def sampling(self) -> Sampling:
        return Sampling(2 if self.kind == "fast" else 1, self.stream.samples_whole)

    @property
    def identity(self) -> dict[str, Any]:
        identity = self.stream.identity | {"decoder_version": decode.ALGORITHM_VERSION}
        if self.stream.samples_whole:
            identity["sampling"] = "whole"
        if self.kind:
            identity |= {"view": self.kind, "draw": self.draw}
            identity |= {"augmentation_version": augment.ALGORITHM_VERSION}
        return identity

    @property
    def earlier_identity(self) -> dict[str, Any]:
        return self.identity | self.stream.earlier_identity()

    def identity_like(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        """Its identity as the release that wrote `stored` would have put it."""
        if any(stored.get(key) != value for key, value in self.identity.items()):
            earlier = self.earlier_identity
            if all(stored.get(key) == value for key, value in earlier.items()):
                return earlier
        return self.identity

    def for_clip(self, clip_key: str) -> Callable[[Sequence[Snippet]], Rows]:
        """The clip's key seeds its augmentation, so neither order nor company can change it."""
        if self.kind not in _AUGMENTATIONS:
            return self.stream
        seed = int(fingerprint(clip_key, self.kind, self.draw), 16)
        augmentation = _AUGMENTATIONS[self.kind](np.random.default_rng(seed))
        return lambda snippets: self.stream([augment.augmented(s, augmentation) for s in snippets])


def beside(views: Mapping[str, View], stream: Stream) -> View:
    """A stream that only inspects a clip, on the snippets that those views already get."""
    stream.samples_whole = all(view.stream.samples_whole for view in views.values())
    return View(stream)


def training_views(name: str, stream: Stream, draws: int) -> dict[str, View]:
    counts = {"weak": draws, "strong": draws, "fast": 1}
    return {
        f"{name}.{kind}{draw}": View(stream, kind, draw)
        for kind, count in counts.items()
        for draw in range(count)
    }
