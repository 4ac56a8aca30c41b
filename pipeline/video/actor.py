"""Cuts an actor out of a picture."""

from collections.abc import Sequence

import numpy as np
import PIL.Image

from pipeline.video.snippet import SHORT_SIDE_PX, Image


def square_round(picture: Image, box: Sequence[float]) -> Image:
    """The least square that holds the box, which is never stretched to fit.

    At an edge it slides inwards. Where it is larger than the picture, the rest is black.
    """
    size = np.array(picture.shape[1::-1])
    near, far = np.reshape(box, (2, 2)).clip(0, 1) * size
    side = max(round((far - near).max()), 1)
    slid = ((near + far - side) / 2).clip(0, size - side)
    left, top = np.where(side > size, (size - side) / 2, slid).round().astype(int).tolist()
    square = PIL.Image.fromarray(picture).crop((left, top, left + side, top + side))
    return np.array(square.resize((SHORT_SIDE_PX,) * 2, PIL.Image.Resampling.BILINEAR))
