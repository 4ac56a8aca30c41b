"""Not for training: how finely each second was filmed. The report counts the slow clips."""

from collections.abc import Sequence

import numpy as np

from pipeline.features.streams.base import Rows, Stream
from pipeline.video.snippet import FRAME_RATE, Snippet


class FrameRate(Stream):
    """Distinct pictures a second, up to the 25 that are used."""

    def __init__(self) -> None:
        self.identity = {"network": "frame_rate", "version": 1}

    def __call__(self, snippets: Sequence[Snippet]) -> Rows:
        return np.array([[min(s.picture_rate, FRAME_RATE)] for s in snippets], np.float32)
