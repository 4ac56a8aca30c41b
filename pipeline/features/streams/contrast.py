"""Not for training: whether each second shows anything at all."""

from collections.abc import Sequence

import numpy as np

from pipeline.features.streams.base import Rows, Stream
from pipeline.video.snippet import Snippet

BLANK_UP_TO = 3  # Compression leaves about this much in a picture of one colour.


class Contrast(Stream):
    """The range of grey levels in the snippet's first, middle or last picture."""

    def __init__(self) -> None:
        self.identity = {"network": "contrast", "version": 1}

    def __call__(self, snippets: Sequence[Snippet]) -> Rows:
        return np.array([[self._range(snippet)] for snippet in snippets], np.float32)

    @staticmethod
    def _range(snippet: Snippet) -> int:
        pictures = (snippet.images[place] for place in (0, len(snippet.images) // 2, -1))
        return max(int(np.ptp(picture[::2, ::2, 1])) for picture in pictures)
