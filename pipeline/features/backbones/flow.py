"""Dense optical flow after each frame of a snippet, in pixels per frame at 25 fps."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import cv2

from pipeline.video.snippet import FRAME_RATE, SHORT_SIDE_PX, Snippet

Grey = Any  # height x width, in bytes
Field = Any  # height x width x (right, down), as an array or a tensor
Estimator = Callable[[list[tuple[Grey, Grey]]], Sequence[Field]]  # For pictures of one size.


def dis(
    pairs: list[tuple[Grey, Grey]], preset: int = cv2.DISOPTICAL_FLOW_PRESET_MEDIUM
) -> list[Field]:
    """OpenCV's Dense Inverse Search (Kroeger et al., 2016)."""
    estimator = cv2.DISOpticalFlow.create(preset)  # It keeps state, so threads cannot share one.
    estimator.setFinestScale(1)  # The fastest preset's quarter size loses small subjects.
    return [estimator.calc(*pair, None) for pair in pairs]  # type: ignore[call-overload]


rough_dis = partial(dis, preset=cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)


def _greys(snippet: Snippet, short_side_px: int) -> list[Grey]:
    greys = [cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in snippet.images]
    if (scale := short_side_px / SHORT_SIDE_PX) != 1:
        return [cv2.resize(grey, None, None, scale, scale, cv2.INTER_AREA) for grey in greys]
    return greys


def flow_fields(
    snippets: Sequence[Snippet], estimate: Estimator, short_side_px: int = SHORT_SIDE_PX
) -> list[list[Field]]:
    """The flow after each frame of each snippet. A pair of source frames is measured only once."""
    greys = [_greys(snippet, short_side_px) for snippet in snippets]
    steps = [
        (n, *step) for n, snippet in enumerate(snippets) for step in sorted(set(snippet.steps))
    ]
    fields = {}
    for _, same_size in groupby(steps, lambda step: greys[step[0]][0].shape):
        group = list(same_size)
        estimates = estimate([(greys[n][before], greys[n][after]) for n, before, after in group])
        for (n, before, after), field in zip(group, estimates, strict=True):
            seconds = float(snippets[n].seconds[after] - snippets[n].seconds[before])
            # Two frames have the same time only after the end of the clip.
            fields[n, before, after] = field / (seconds * FRAME_RATE) if seconds else field * 0
    return [[fields[n, *step] for step in snippet.steps] for n, snippet in enumerate(snippets)]
