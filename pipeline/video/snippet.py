"""What every feature stream sees of one second of video."""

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
    """16 frames of a second, told as the source frames that they come from."""

    images: Sequence[Image]
    seconds: list[float]  # When each image appears.
    picks: list[int]  # The image nearest to each of the 16 frames.
    steps: list[tuple[int, int]]  # The two images that show the motion after each frame.
    picture_rate: float = FRAME_RATE  # The source's distinct pictures a second.

    @property
    def frames(self) -> list[Image]:
        return [self.images[pick] for pick in self.picks]


def centre(height: int, width: int, side_px: int) -> tuple[slice, slice]:
    """The rows and columns of the square in the middle of a picture."""
    top, left = max(height - side_px, 0) // 2, max(width - side_px, 0) // 2
    return slice(top, top + side_px), slice(left, left + side_px)
