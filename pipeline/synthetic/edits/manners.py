"""What an edit does: five manners at once, of which one becomes its label."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# The commoner adverb of each pair comes first, and so do the pairs that are labelled most often.
MANNERS = (
    ("quickly", "slowly"),
    ("forwards", "backwards"),
    ("upwards", "downwards"),
    ("continuously", "periodically"),
    ("in", "out"),
)
COMMON_SHARE = 0.7
# Source frames for each frame of an edit, which plays at half the source's rate. So both speeds
# skip or keep whole frames, and neither has a repeated or blended one to give it away.
STRIDES = {"slowly": 1, "quickly": 3}
PAUSE_SECONDS = (0.25, 0.45)  # The range of a pause, and of the motion between two.
ZOOM, PAN = 1.25, 0.15  # Over the whole edit. The pan is in short sides of the source.
TIGHTEST_VIEW = (0.56, 0.66)  # Its range hides the zoom from the sharpness of any one frame.


@dataclass(frozen=True)
class Edit:
    adverbs: tuple[str, ...]
    label: str
    # For each frame: the source's frame, and in short sides the view's side and depth.
    sources: NDArray[np.int64]
    sides: NDArray[np.float64]
    depths: NDArray[np.float64]


def frames_needed(frames: int) -> int:
    """Of the source. It is the same whatever the manners, so that no source rules one out."""
    return (frames - 1) * max(STRIDES.values()) + 1


def _moving(frames: int, rate: float, random: np.random.Generator) -> NDArray[np.bool_]:
    spells = np.maximum((random.uniform(*PAUSE_SECONDS, frames) * rate).round(), 1).astype(int)
    return np.repeat((np.arange(frames) + random.integers(2)) % 2 == 0, spells)[:frames]


def draw_edit(frames: int, rate: float, source_frames: int, random: np.random.Generator) -> Edit:
    """Of `frames` frames, to be played at `rate` a second."""
    adverbs = tuple(pair[random.random() >= COMMON_SHARE] for pair in MANNERS)
    speed, direction, pan, pauses, zoom = adverbs
    chances = 1 / np.arange(1, len(MANNERS) + 1)
    label = adverbs[random.choice(len(MANNERS), p=chances / chances.sum())]

    moves = _moving(frames, rate, random) if pauses == "periodically" else np.ones(frames, bool)
    sources = STRIDES[speed] * (moves.cumsum() - moves[0])
    margin = frames_needed(frames) // 2
    middle = random.integers(margin, source_frames - (frames_needed(frames) - 1 - margin))
    sources += middle - (sources[-1] + 1) // 2

    def either_way(values: NDArray, is_forwards: bool) -> NDArray:  # type: ignore[type-arg]
        return values if is_forwards else values[::-1]

    # The camera moves through pauses too, so no two frames are ever the same.
    progress = np.linspace(0, 1, frames)
    return Edit(
        adverbs,
        label,
        sources=either_way(sources, direction == "forwards"),
        sides=either_way(random.uniform(*TIGHTEST_VIEW) * ZOOM**progress, zoom == "out"),
        # The picture moves up when the view moves down.
        depths=either_way(PAN * (progress - 0.5), pan == "upwards"),
    )
