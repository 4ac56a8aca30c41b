"""Paints backdrops and subjects in two styles: daylight, and neon lines on black."""

import colorsys

import cv2
import numpy as np

from pipeline.video.snippet import Image

BACKDROP_PX = (400, 300)
SPRITE_PX = 96
Colour = tuple[int, ...]


class _Canvas:
    def __init__(self, image: Image, is_neon: bool, random: np.random.Generator) -> None:
        self.image = image
        self.is_neon = is_neon
        self.random = random

    def colour(self, hue: float, saturation: float, value: float) -> Colour:
        if self.is_neon:
            saturation, value = 0.8, 1.0
        rgb = colorsys.hsv_to_rgb((hue + self.random.normal(0, 0.02)) % 1, saturation, value)
        return (*(int(255 * channel) for channel in rgb), 255)

    def polygon(self, points: object, colour: Colour) -> None:
        outline = [np.asarray(points).round().astype(np.int32)]
        dark = (*(channel // 6 for channel in colour[:3]), 255)
        cv2.fillPoly(self.image, outline, dark if self.is_neon else colour, cv2.LINE_AA)
        cv2.polylines(self.image, outline, True, colour if self.is_neon else dark, 1, cv2.LINE_AA)

    def box(self, left: float, top: float, width: float, height: float, colour: Colour) -> None:
        right, bottom = left + width, top + height
        self.polygon([(left, top), (right, top), (right, bottom), (left, bottom)], colour)

    def oval(self, x: float, y: float, half_width: float, half_height: float, fill: Colour) -> None:
        angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)
        self.polygon(np.c_[x + half_width * np.cos(angles), y + half_height * np.sin(angles)], fill)


def _paint_outdoors(canvas: _Canvas, horizon: float) -> None:
    width, height = BACKDROP_PX
    uniform = canvas.random.uniform
    canvas.box(0, 0, width, horizon, canvas.colour(0.57, 0.4, 1))
    for _ in range(9):
        x, y = uniform(0, width), uniform(20, horizon - 40)
        canvas.oval(x, y, uniform(18, 34), uniform(6, 11), canvas.colour(0.6, 0.03, 1))
    canvas.box(0, horizon, width, height, canvas.colour(0.28, 0.55, 0.75))
    for y in np.sort(uniform(horizon, height - 20, 12)):
        x = uniform(0, width)
        canvas.box(x - 3, y - 10, 6, 16, canvas.colour(0.08, 0.7, 0.45))
        canvas.polygon(
            [(x - 15, y - 8), (x + 15, y - 8), (x, y - 46)], canvas.colour(0.36, 0.8, 0.5)
        )


def _paint_indoors(canvas: _Canvas, horizon: float) -> None:
    width, height = BACKDROP_PX
    uniform = canvas.random.uniform
    canvas.box(0, 0, width, horizon, canvas.colour(uniform(0, 0.15), 0.22, 0.92))
    for left in np.arange(uniform(0, 40), width, 70):
        top = uniform(50, horizon - 60)
        size = uniform(26, 42)
        canvas.box(left, top, size, size * 1.2, canvas.colour(0.08, 0.7, 0.45))
        canvas.box(left + 4, top + 4, size - 8, size * 1.2 - 8, canvas.colour(uniform(), 0.5, 0.9))
    for row, top in enumerate(np.arange(horizon, height, 22)):
        for column, left in enumerate(range(0, width, 30)):
            canvas.box(left, top, 30, 22, canvas.colour(0.07, 0.45, 0.55 + (row + column) % 2 / 4))


def _with_grain(image: Image, random: np.random.Generator) -> Image:
    """Adds the texture that real surfaces have, since flow is undefined on a flat colour."""
    grain = cv2.GaussianBlur(random.standard_normal(image.shape[:2], np.float32), (0, 0), 2)
    image[..., :3] = (image[..., :3] + 45 * grain[..., None]).clip(0, 255)
    return image


def paint_backdrop(is_indoors: bool, is_neon: bool, random: np.random.Generator) -> Image:
    canvas = _Canvas(np.zeros((*BACKDROP_PX[::-1], 3), np.uint8), is_neon, random)
    paint = _paint_indoors if is_indoors else _paint_outdoors
    paint(canvas, horizon=random.uniform(150, 185))
    return _with_grain(canvas.image // 2 + 12 if is_neon else canvas.image, random)


def paint_subject(subject: str, is_neon: bool, random: np.random.Generator) -> Image:
    """An RGBA sprite that looks to the right, so that moving right is moving forwards."""
    canvas = _Canvas(np.zeros((SPRITE_PX, SPRITE_PX, 4), np.uint8), False, random)
    middle = SPRITE_PX / 2
    saturation, value = (0.95, 1.0) if is_neon else (0.7, 0.9)
    body = canvas.colour(random.random(), saturation, value)
    if subject == "ball":
        canvas.oval(middle, middle, 42, 42, body)
    elif subject == "box":
        canvas.box(middle - 37, middle - 37, 74, 74, body)
    else:
        angles = np.arange(10) * np.pi / 5
        radii = np.tile([47, 31], 5)
        canvas.polygon(middle + np.c_[radii * np.cos(angles), radii * np.sin(angles)], body)
    for x, y in random.uniform((-24, -18), (-4, 20), (4, 2)):
        canvas.oval(middle + x, middle + y, 4, 4, canvas.colour(random.random(), 0.4, 1))
    for x in (3, 20):
        canvas.oval(middle + x, middle - 9, 8, 9, (255, 255, 255, 255))
        canvas.oval(middle + x + 3, middle - 9, 4, 4, (0, 0, 0, 255))
    canvas.oval(middle + 12, middle + 13, 10, 4, (70, 10, 20, 255))
    return _with_grain(canvas.image, random)
