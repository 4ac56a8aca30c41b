"""The array that holds one clip's features from one stream."""

import io
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

FeatureArray = NDArray[np.float32]  # seconds x channels


def join_streams(features: Mapping[str, FeatureArray], names: Iterable[str]) -> FeatureArray:
    """The named streams side by side, trimmed to the shortest.

    Streams that sample a clip in different ways can differ in length by one second.
    """
    arrays = [features[name] for name in names]
    seconds = min(map(len, arrays))
    return np.hstack([array[:seconds] for array in arrays])


def npy_bytes(array: FeatureArray) -> memoryview:
    content = io.BytesIO()
    np.save(content, array)
    return content.getbuffer()
