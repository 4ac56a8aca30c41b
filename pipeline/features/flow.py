"""Dense optical flow after each frame of a snippet."""

from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from pipeline.video.snippet import FRAME_RATE, SHORT_SIDE_PX, Snippet

Algorithm = Literal["tvl1", "dis", "dis_fast"]


def _estimator(algorithm: Algorithm) -> Any:
    """A new one for each snippet, since they keep state and snippets run in threads."""
    if algorithm == "tvl1":
        return cv2.optflow.DualTVL1OpticalFlow_create()  # type: ignore[attr-defined]
    if algorithm == "dis":
        return cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    estimator.setFinestScale(1)  # The preset's quarter size loses small subjects.
    return estimator


def snippet_flow(
    snippet: Snippet, algorithm: Algorithm, short_side_px: int = SHORT_SIDE_PX
) -> NDArray[np.float32]:
    """Frames x height x width x (right, down), in pixels per frame at 25 fps."""
    greys = [cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in snippet.images]
    if (scale := short_side_px / SHORT_SIDE_PX) != 1:
        greys = [cv2.resize(grey, None, None, scale, scale, cv2.INTER_AREA) for grey in greys]
    estimator = _estimator(algorithm)
    fields = {}
    for before, after in set(snippet.steps):
        if before == after:  # The clip has ended.
            fields[before, after] = np.zeros((*greys[before].shape, 2), np.float32)
        else:
            frames_apart = (snippet.seconds[after] - snippet.seconds[before]) * FRAME_RATE
            fields[before, after] = estimator.calc(greys[before], greys[after], None) / frames_apart
    return np.stack([fields[step] for step in snippet.steps], dtype=np.float32)
