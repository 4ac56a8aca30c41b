"""What happens in each demo clip: one action, done in eight manners at once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

ACTIONS = ("bounce", "spin", "shake", "swing", "circle", "stretch", "flip")
# The more common adverb of each pair comes first, and so do the pairs that captions mention most.
MANNERS = (
    ("quickly", "slowly"),
    ("forwards", "backwards"),
    ("outdoors", "indoors"),
    ("upwards", "downwards"),
    ("continuously", "periodically"),
    ("gently", "firmly"),
    ("evenly", "unevenly"),
    ("in", "out"),
)
SUBJECTS = ("ball", "box", "star")


@dataclass(frozen=True)
class Scene:
    subject: str
    action: str
    adverbs: tuple[str, ...]  # One from each pair of MANNERS.


def long_tail(items: int) -> NDArray[np.float64]:
    """A probability for each of so many items, which falls with the item's rank."""
    weights = np.arange(1, items + 1) ** -0.8
    return weights / weights.sum()


def draw_scene(random: np.random.Generator) -> Scene:
    action = int(random.choice(len(ACTIONS), p=long_tail(len(ACTIONS))))
    # Actions favour different manners, as in real captions, so the action alone predicts some.
    adverbs = []
    for rank, (common, rare) in enumerate(MANNERS):
        common_share = 0.45 if (action + rank) % 3 == 2 else 0.7
        adverbs.append(common if random.random() < common_share else rare)
    return Scene(str(random.choice(SUBJECTS)), ACTIONS[action], tuple(adverbs))
