"""Streams that measure the quality of a video. No model is trained on them."""

from collections.abc import Iterable, Sequence

import numpy as np

from pipeline.features.arrays import FeatureArray
from pipeline.features.streams.base import Stream
from pipeline.video.snippet import FRAME_RATE, Snippet

BLANK_UP_TO = 3  # Compression leaves about this much contrast in a picture of one colour.
SLOWEST_TRUSTED_RATE = 10


def too_slow(frame_rates: Iterable[float]) -> int:
    """How many clips have so few frames a second that their motion is a guess."""
    return int(sum(rate < SLOWEST_TRUSTED_RATE for rate in frame_rates))


class FrameRate(Stream):
    """The number of distinct pictures in each second, up to the 25 that are used."""

    def __init__(self) -> None:
        self.identity = {"network": "frame_rate", "version": 1}

    def __call__(self, snippets: Sequence[Snippet]) -> FeatureArray:
        return np.array([[min(s.picture_rate, FRAME_RATE)] for s in snippets], np.float32)


class Contrast(Stream):
    """The greatest range of grey levels in a snippet's first, middle and last pictures."""

    def __init__(self) -> None:
        self.identity = {"network": "contrast", "version": 1}

    def __call__(self, snippets: Sequence[Snippet]) -> FeatureArray:
        return np.array([[self._range(snippet)] for snippet in snippets], np.float32)

    @staticmethod
    def _range(snippet: Snippet) -> int:
        pictures = (snippet.images[index] for index in (0, len(snippet.images) // 2, -1))
        return max(int(np.ptp(picture[::2, ::2, 1])) for picture in pictures)
