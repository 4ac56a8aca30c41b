"""The frames that a feature stream sees for one second of video.

Tensor code imports this module, so it must work without PyAV.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

FRAME_RATE = 25
SHORT_SIDE_PX = 256
SNIPPET_FRAMES = 16

Image = NDArray[np.uint8]  # height x width x RGB


@dataclass(frozen=True)
class Snippet:
    """The 16 frames of one second. `picks` and `steps` are indices into `images`."""

    images: Sequence[Image]  # The frames of the source that are used, once each.
    seconds: list[float]  # When each image appears.
    picks: list[int]  # The image nearest to each of the 16 frames.
    steps: list[tuple[int, int]]  # The two images that show the motion after each frame.
    picture_rate: float = FRAME_RATE  # How many distinct pictures the source shows in a second.

    @property
    def frames(self) -> list[Image]:
        return [self.images[pick] for pick in self.picks]


def centre(height: int, width: int, side_px: int) -> tuple[slice, slice]:
    """The rows and columns of the square in the middle of an image."""
    top = max(height - side_px, 0) // 2
    left = max(width - side_px, 0) // 2
    return slice(top, top + side_px), slice(left, left + side_px)
