"""Draws an edit at random. It has five manners at once, and one of them becomes its label."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# The more common adverb of each pair comes first, and so do the pairs labelled most often.
MANNERS = (
    ("quickly", "slowly"),
    ("forwards", "backwards"),
    ("upwards", "downwards"),
    ("continuously", "periodically"),
    ("in", "out"),
)
COMMON_SHARE = 0.7
# How many source frames pass for each frame of an edit, which plays at half the source's rate.
# Both speeds use whole frames, so no repeated or blended frame can reveal the label.
STRIDES = {"slowly": 1, "quickly": 3}
PAUSE_SECONDS = (0.25, 0.45)  # The range of a pause's length, and of the motion between pauses.
# A length is a share of the source's short side. The zoom and pan are over the whole edit.
ZOOM = 1.25
PAN = 0.15
SMALLEST_VIEW = (0.56, 0.66)  # It varies, so that one frame's sharpness does not reveal the zoom.


@dataclass(frozen=True)
class Edit:
    adverbs: tuple[str, ...]
    label: str
    source_frames: NDArray[np.int64]  # Which frame of the source each frame shows.
    view_sides: NDArray[np.float64]  # The side of the square that each frame shows.
    view_offsets: NDArray[np.float64]  # How far each square lies below the source's centre.


def frames_needed(frames: int) -> int:
    """The source frames that a quick edit needs. All edits need as many, so none is favoured."""
    return (frames - 1) * max(STRIDES.values()) + 1


def _is_moving(frames: int, rate: float, random: np.random.Generator) -> NDArray[np.bool_]:
    """Alternates between motion and pauses of random lengths."""
    lengths = np.maximum((random.uniform(*PAUSE_SECONDS, frames) * rate).round(), 1).astype(int)
    return np.repeat((np.arange(frames) + random.integers(2)) % 2 == 0, lengths)[:frames]


def draw_edit(frames: int, rate: float, source_length: int, random: np.random.Generator) -> Edit:
    """Draws an edit of `frames` frames, which will be played at `rate` frames a second."""
    adverbs = tuple(common if random.random() < COMMON_SHARE else rare for common, rare in MANNERS)
    speed, direction, pan, pauses, zoom = adverbs
    weights = 1 / np.arange(1, len(MANNERS) + 1)
    label = adverbs[random.choice(len(MANNERS), p=weights / weights.sum())]

    moves = _is_moving(frames, rate, random) if pauses == "periodically" else np.ones(frames, bool)
    sources = STRIDES[speed] * (moves.cumsum() - moves[0])
    margin = frames_needed(frames) // 2
    middle = random.integers(margin, source_length - (frames_needed(frames) - 1 - margin))
    sources += middle - (sources[-1] + 1) // 2

    # The camera moves through pauses too, so no two frames are ever the same.
    progress = np.linspace(0, 1, frames)
    sides = random.uniform(*SMALLEST_VIEW) * ZOOM**progress
    offsets = PAN * (progress - 0.5)  # The picture moves up when the view moves down.
    return Edit(
        adverbs,
        label,
        source_frames=sources if direction == "forwards" else sources[::-1],
        view_sides=sides if zoom == "out" else sides[::-1],
        view_offsets=offsets if pan == "upwards" else offsets[::-1],
    )
