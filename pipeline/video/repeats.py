"""Finds a low frame rate inside a higher one: a file at 30 fps may show each picture twice."""

from collections.abc import Sequence

import numpy as np

from pipeline.video.snippet import Image

# As shares of the usual change from one picture to the next. A repeat is never exact once it has
# been compressed, and real motion that slows down passes through the shares between.
REPEAT_BELOW, FRESH_ABOVE = 0.2, 0.4
LEAST_CHANGE = 0.5  # In grey levels. Less is a still scene.
_STRIDE_PX = 4


def fresh_frames(images: Sequence[Image]) -> list[int]:
    """The frames that bring a new picture, if repeats come at a steady beat. Otherwise none.

    A pause is no beat, and stays a pause.
    """
    greys = np.array([image[::_STRIDE_PX, ::_STRIDE_PX, 1] for image in images], np.int16)
    changes = np.abs(np.diff(greys, axis=0)).mean(axis=(1, 2))
    if len(changes) < 6 or (large := np.sort(changes)[-3]) < LEAST_CHANGE:
        return []
    is_fresh = changes > REPEAT_BELOW * large
    if changes[is_fresh].min() < FRESH_ABOVE * np.median(changes[is_fresh]):
        return []
    fresh = np.flatnonzero(is_fresh) + 1
    holds = np.diff(fresh)  # For how many frames each picture stays.
    longest = max(holds.max(), fresh[0], len(images) - fresh[-1])
    is_steady = longest - holds.min() <= 1 and (holds > 1).sum() >= 2
    return fresh.tolist() if is_steady else []
