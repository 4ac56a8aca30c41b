"""Backdrops and subjects, in two styles: painted daylight, and glowing lines on black."""

import colorsys

import cv2
import numpy as np

from pipeline.video.snippet import Image

BACKDROP_PX = (400, 300)
SPRITE_PX = 96
Colour = tuple[int, ...]


class _Canvas:
    def __init__(self, image: Image, neon: bool, random: np.random.Generator) -> None:
        self.image, self.neon, self.random = image, neon, random

    def colour(self, hue: float, saturation: float, value: float) -> Colour:
        if self.neon:
            saturation, value = 0.8, 1.0
        rgb = colorsys.hsv_to_rgb((hue + self.random.normal(0, 0.02)) % 1, saturation, value)
        return (*(int(255 * channel) for channel in rgb), 255)

    def polygon(self, points: object, colour: Colour) -> None:
        outline = [np.asarray(points).round().astype(np.int32)]
        dark = (*(channel // 6 for channel in colour[:3]), 255)
        cv2.fillPoly(self.image, outline, dark if self.neon else colour, cv2.LINE_AA)
        cv2.polylines(self.image, outline, True, colour if self.neon else dark, 1, cv2.LINE_AA)

    def box(self, left: float, top: float, width: float, height: float, colour: Colour) -> None:
        right, bottom = left + width, top + height
        self.polygon([(left, top), (right, top), (right, bottom), (left, bottom)], colour)

    def oval(self, x: float, y: float, half_width: float, half_height: float, fill: Colour) -> None:
        angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)
        self.polygon(np.c_[x + half_width * np.cos(angles), y + half_height * np.sin(angles)], fill)


def _paint_outdoors(canvas: _Canvas, horizon: float) -> None:
    width, height = BACKDROP_PX
    between = canvas.random.uniform
    canvas.box(0, 0, width, horizon, canvas.colour(0.57, 0.4, 1))
    for _ in range(9):
        x, y = between(0, width), between(20, horizon - 40)
        canvas.oval(x, y, between(18, 34), between(6, 11), canvas.colour(0.6, 0.03, 1))
    canvas.box(0, horizon, width, height, canvas.colour(0.28, 0.55, 0.75))
    for y in np.sort(between(horizon, height - 20, 12)):
        x = between(0, width)
        canvas.box(x - 3, y - 10, 6, 16, canvas.colour(0.08, 0.7, 0.45))
        canvas.polygon(
            [(x - 15, y - 8), (x + 15, y - 8), (x, y - 46)], canvas.colour(0.36, 0.8, 0.5)
        )


def _paint_indoors(canvas: _Canvas, horizon: float) -> None:
    width, height = BACKDROP_PX
    between = canvas.random.uniform
    canvas.box(0, 0, width, horizon, canvas.colour(between(0, 0.15), 0.22, 0.92))
    for left in np.arange(between(0, 40), width, 70):
        top, size = between(50, horizon - 60), between(26, 42)
        canvas.box(left, top, size, size * 1.2, canvas.colour(0.08, 0.7, 0.45))
        canvas.box(left + 4, top + 4, size - 8, size * 1.2 - 8, canvas.colour(between(), 0.5, 0.9))
    for row, top in enumerate(np.arange(horizon, height, 22)):
        for column, left in enumerate(range(0, width, 30)):
            canvas.box(left, top, 30, 22, canvas.colour(0.07, 0.45, 0.55 + (row + column) % 2 / 4))


def _with_grain(image: Image, random: np.random.Generator) -> Image:
    """Flow is undefined on a flat colour, and real surfaces are never flat."""
    grain = cv2.GaussianBlur(random.standard_normal(image.shape[:2], np.float32), (0, 0), 2)
    image[..., :3] = (image[..., :3] + 45 * grain[..., None]).clip(0, 255)
    return image


def paint_backdrop(indoors: bool, neon: bool, random: np.random.Generator) -> Image:
    canvas = _Canvas(np.zeros((*BACKDROP_PX[::-1], 3), np.uint8), neon, random)
    (_paint_indoors if indoors else _paint_outdoors)(canvas, horizon=random.uniform(150, 185))
    return _with_grain(canvas.image // 2 + 12 if neon else canvas.image, random)


def paint_subject(subject: str, neon: bool, random: np.random.Generator) -> Image:
    """An RGBA sprite with its eyes to the right, which is therefore forwards."""
    canvas = _Canvas(np.zeros((SPRITE_PX, SPRITE_PX, 4), np.uint8), False, random)
    middle = SPRITE_PX / 2
    body = canvas.colour(random.random(), *((0.95, 1.0) if neon else (0.7, 0.9)))
    if subject == "ball":
        canvas.oval(middle, middle, 42, 42, body)
    elif subject == "box":
        canvas.box(middle - 37, middle - 37, 74, 74, body)
    else:
        angles, radii = np.arange(10) * np.pi / 5, np.tile([47, 31], 5)
        canvas.polygon(middle + np.c_[radii * np.cos(angles), radii * np.sin(angles)], body)
    for x, y in random.uniform((-24, -18), (-4, 20), (4, 2)):
        canvas.oval(middle + x, middle + y, 4, 4, canvas.colour(random.random(), 0.4, 1))
    for x in (3, 20):
        canvas.oval(middle + x, middle - 9, 8, 9, (255, 255, 255, 255))
        canvas.oval(middle + x + 3, middle - 9, 4, 4, (0, 0, 0, 255))
    canvas.oval(middle + 12, middle + 13, 10, 4, (70, 10, 20, 255))
    return _with_grain(canvas.image, random)
