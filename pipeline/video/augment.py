"""FixMatch's weak and strong augmentations (supplement D), drawn once for all frames of a clip."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import PIL.Image
from PIL import ImageEnhance, ImageOps

from pipeline.video.snippet import Image, Snippet

# Raise this when the same seed would give other pixels. Stored views depend on it.
ALGORITHM_VERSION = 1
WEAK_SHIFT = 0.125  # The largest shift, as a share of the image's height or width.
STRONG_OPERATIONS = 2
_GREY = (128, 128, 128)

Augmentation = Callable[[Image], Image]


def _affine(
    picture: PIL.Image.Image, shear: tuple[float, float], shift: tuple[float, float]
) -> Any:
    matrix = (1, shear[0], shift[0] * picture.width, shear[1], 1, shift[1] * picture.height)
    return picture.transform(picture.size, PIL.Image.Transform.AFFINE, matrix, fillcolor=_GREY)


# RandAugment's operations, each with the range from which FixMatch draws its magnitude.
OPERATIONS: dict[str, tuple[Callable[[PIL.Image.Image, float], PIL.Image.Image], float, float]] = {
    "auto_contrast": (lambda p, _: ImageOps.autocontrast(p), 0, 0),
    "brightness": (lambda p, factor: ImageEnhance.Brightness(p).enhance(factor), 0.05, 0.95),
    "colour": (lambda p, factor: ImageEnhance.Color(p).enhance(factor), 0.05, 0.95),
    "contrast": (lambda p, factor: ImageEnhance.Contrast(p).enhance(factor), 0.05, 0.95),
    "equalise": (lambda p, _: ImageOps.equalize(p), 0, 0),
    "identity": (lambda p, _: p, 0, 0),
    "posterise": (lambda p, bits: ImageOps.posterize(p, int(bits)), 4, 9),
    "rotate": (lambda p, degrees: p.rotate(degrees, fillcolor=_GREY), -30, 30),
    "sharpness": (lambda p, factor: ImageEnhance.Sharpness(p).enhance(factor), 0.05, 0.95),
    "shear_x": (lambda p, rate: _affine(p, (rate, 0), (0, 0)), -0.3, 0.3),
    "shear_y": (lambda p, rate: _affine(p, (0, rate), (0, 0)), -0.3, 0.3),
    "solarise": (lambda p, level: ImageOps.solarize(p, int(level)), 0, 256),
    "translate_x": (lambda p, share: _affine(p, (0, 0), (share, 0)), -0.3, 0.3),
    "translate_y": (lambda p, share: _affine(p, (0, 0), (0, share)), -0.3, 0.3),
}


def draw_weak(random: np.random.Generator) -> Augmentation:
    """Draws a flip, half of the time, and a shift. The gap is filled by mirroring the image."""
    is_flipped = random.random() < 0.5
    shifts = random.uniform(-WEAK_SHIFT, WEAK_SHIFT, 2)

    def augment(image: Image) -> Image:
        image = image[:, ::-1] if is_flipped else image
        height, width, _ = image.shape
        down, right = round(shifts[0] * height), round(shifts[1] * width)
        gaps = [(max(down, 0), max(-down, 0)), (max(right, 0), max(-right, 0)), (0, 0)]
        return np.pad(image, gaps, "reflect")[gaps[0][1] :, gaps[1][1] :][:height, :width]

    return augment


def draw_strong(random: np.random.Generator) -> Augmentation:
    """Draws two of RandAugment's operations, and a magnitude for each."""
    chosen = [OPERATIONS[name] for name in random.choice(list(OPERATIONS), STRONG_OPERATIONS)]
    steps = [(operation, random.uniform(low, high)) for operation, low, high in chosen]

    def augment(image: Image) -> Image:
        picture = PIL.Image.fromarray(image)
        for operation, magnitude in steps:
            picture = operation(picture, magnitude)
        return np.asarray(picture)

    return augment


@dataclass(frozen=True)
class _Augmented(Sequence[Image]):
    """Augments an image only when it is asked for, since an image model needs only one."""

    images: Sequence[Image]
    augmentation: Augmentation

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: Any) -> Any:
        return self.augmentation(self.images[index])


def augmented(snippet: Snippet, augmentation: Augmentation) -> Snippet:
    return replace(snippet, images=_Augmented(snippet.images, augmentation))
