"""Turns a scene into frames. Each adverb is something that can be seen in them."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from pipeline.synthetic.demo.artwork import BACKDROP_PX, SPRITE_PX, paint_backdrop, paint_subject
from pipeline.synthetic.demo.scenes import Scene
from pipeline.video.snippet import FRAME_RATE, Image

CLIP_SECONDS = 3
FRAME_PX = (192, 144)  # Width and height.
Matrix = NDArray[np.float64]  # A 3 x 3 transform of the point (right, down, 1).


def _shift(right: float, down: float) -> Matrix:
    return np.array([[1, 0, right], [0, 1, down], [0, 0, 1]], float)


def _scale(across: float, along: float) -> Matrix:
    return np.diag([across, along, 1.0])


def _turn(radians: float) -> Matrix:
    cos, sin = np.cos(radians), np.sin(radians)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def _pose(action: str, phase: float, force: float) -> Matrix:
    """Moves the subject about its centre, `phase` radians into the action. `force` is up to 1."""
    wave = np.sin(phase)
    match action:
        case "bounce":
            return _shift(0, 22 * force * (0.6 - abs(np.sin(phase / 2))))
        case "spin":
            return _turn(0.7 * force * phase)
        case "shake":
            return _shift(6 * force * np.sin(2 * phase), 0)
        case "swing":
            return _shift(0, -26) @ _turn(0.5 * force * wave) @ _shift(0, 26)
        case "circle":
            return _shift(10 * force * np.cos(phase), 10 * force * wave)
        case "stretch":
            return _scale(np.exp(-0.3 * force * wave), np.exp(0.45 * force * wave))
        case _:
            return _scale(np.cos(0.6 * force * phase) + 1e-3, 1)


def _paste(rgba: Any, frame: Any) -> None:
    """Blends a picture over the frame, in place, and only where it is not transparent."""
    alpha = cv2.extractChannel(rgba, 3)
    left, top, width, height = cv2.boundingRect(alpha)
    if width:
        box = np.s_[top : top + height, left : left + width]
        opacity = alpha[box] * np.float32(1 / 255)
        colours = cv2.cvtColor(rgba[box], cv2.COLOR_RGBA2RGB)
        frame[box] = cv2.blendLinear(colours, frame[box], opacity, 1 - opacity)


def animate(
    scene: Scene, is_neon: bool, random: np.random.Generator, over: Iterator[Image] | None = None
) -> Iterator[Image]:
    """Yields the scene's frames. If `over` is given, its frames replace the backdrop."""

    def amount(adverb: str, if_so: float, otherwise: float) -> float:
        return (if_so if adverb in scene.adverbs else otherwise) * random.uniform(0.85, 1.15)

    frames = CLIP_SECONDS * FRAME_RATE
    seconds = np.arange(frames) / FRAME_RATE
    is_moving = np.ones(frames)
    if "periodically" in scene.adverbs:
        is_moving[:] = (seconds / random.uniform(0.6, 0.8) + random.random()) % 1 < 0.6
    progress = np.cumsum(is_moving) / is_moving.sum() - 0.5
    phases = 2 * np.pi * (amount("quickly", 2.4, 1.1) * np.cumsum(is_moving) / FRAME_RATE)
    phases += random.uniform(0, 2 * np.pi)
    force = amount("firmly", 1, 0.35)
    pace = amount("quickly", 1, 0.7)
    distance = pace * np.array([amount("forwards", 105, -105), amount("upwards", -72, 72)])
    zooms = np.exp(amount("in", 0.1, -0.1) * (seconds - CLIP_SECONDS / 2))
    jolts = random.normal(0, amount("unevenly", 1.0, 0), (frames, 2))
    size = random.uniform(40, 50) / SPRITE_PX

    backdrop = paint_backdrop("indoors" in scene.adverbs, is_neon, random)
    sprite = paint_subject(scene.subject, is_neon, random)
    sprite = np.asarray(cv2.GaussianBlur(sprite, (0, 0), 0.8))  # Smooth it before it shrinks.
    for phase, travelled, zoom, jolt in zip(phases, progress, zooms, jolts, strict=True):
        camera = _shift(*(np.array(FRAME_PX) / 2 + jolt)) @ _scale(zoom, zoom)
        behind = camera @ _scale(0.7, 0.7) @ _shift(*np.array(BACKDROP_PX) / -2)
        body = _shift(*distance * travelled) @ _pose(scene.action, phase, force)
        in_front = camera @ body @ _scale(size, size) @ _shift(-SPRITE_PX / 2, -SPRITE_PX / 2)
        frame = next(over) if over else cv2.warpAffine(backdrop, behind[:2], FRAME_PX)
        _paste(cv2.warpAffine(sprite, in_front[:2], FRAME_PX), frame)
        yield np.asarray(frame)
