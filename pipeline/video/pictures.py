"""Converts a decoded picture to the RGB image that a player would show, at a fixed size.

The HDR curves and the colour matrix are those of ITU-R BT.2100 and BT.2087. They are applied here
because PyAV's FFmpeg lacks `zscale`, and its scaler's own conversion takes seconds to start.
"""

from collections.abc import Sequence
from functools import cache

import av
import numpy as np
import PIL.Image
import PIL.ImageOps
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from pipeline.errors import BadClipError
from pipeline.video.snippet import SHORT_SIDE_PX, Image

MAX_PIXELS = 8192 * 4320
MAX_ASPECT_RATIO = 32
SAME_SHAPE_TOLERANCE = 0.03  # Sizes are rounded, so 640 x 360 may continue as 426 x 240.

PQ, HLG = 16, 18  # FFmpeg's numbers for these two HDR transfer curves.
REFERENCE_WHITE_NITS = 203
KNEE = 0.9  # Light above this share of white is compressed, so that it is not cut off.
_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


def refuse_too_large(width: int, height: int) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_ASPECT_RATIO * min(width, height):
        limits = f"8192 x 4320, or {MAX_ASPECT_RATIO} times as long as wide"
        raise BadClipError("too_large", f"its picture of {width} x {height} is beyond {limits}")


def display_matrix(picture: av.VideoFrame) -> tuple[int, int, int, int]:
    """The a, b, c and d by which a player shows the point (x, y) at (ax + cy, bx + dy)."""
    if (matrix := picture.side_data.get("DISPLAYMATRIX")) is None:
        return 1, 0, 0, 1
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    return a, b, c, d


def is_hdr(picture: av.VideoFrame) -> bool:
    return picture.color_trc in (PQ, HLG)


@cache
def _linear_light(transfer: int) -> NDArray[np.float32]:
    """The light that each 16-bit level stands for, as a share of reference white."""
    signal = np.linspace(0, 1, 2**16)
    if transfer == PQ:
        root = signal ** (1 / 78.84375)
        linear = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
        nits = 10_000 * linear ** (1 / 0.1593017578125)
    else:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = 1000 * np.where(signal <= 0.5, signal**2 / 3, bright) ** 1.2
    return (nits / REFERENCE_WHITE_NITS).astype(np.float32)


def _to_standard_range(rgb: NDArray[np.uint16], transfer: int) -> Image:
    """Converts HDR to the ordinary colours that the networks were trained on."""
    light = np.maximum(_linear_light(transfer)[rgb] @ _TO_BT709.T, 0)
    compressed = KNEE + (1 - KNEE) * np.tanh((light - KNEE) / (1 - KNEE))
    light = np.minimum(light, np.maximum(compressed, KNEE))
    return (255 * light ** (1 / 2.4) + 0.5).astype(np.uint8)


def crop_square(image: Image, box: Sequence[float]) -> Image:
    """Cuts out the smallest square that holds the box, so that an actor is never stretched.

    At an edge the square slides inwards. If it is larger than the image, the rest is black.
    """
    size = np.array(image.shape[1::-1])
    top_left, bottom_right = np.reshape(box, (2, 2)).clip(0, 1) * size
    side = max(round((bottom_right - top_left).max()), 1)
    corner = ((top_left + bottom_right - side) / 2).clip(0, size - side)
    left, top = np.where(side > size, (size - side) / 2, corner).round().astype(int).tolist()
    square = PIL.Image.fromarray(image).crop((left, top, left + side, top + side))
    return np.array(square.resize((SHORT_SIDE_PX, SHORT_SIDE_PX), PIL.Image.Resampling.BILINEAR))


def is_sideways(matrix: tuple[int, int, int, int]) -> bool:
    """Whether a display matrix turns the picture by a quarter."""
    a, b, _, _ = matrix
    return abs(b) > abs(a)


class ImageConverter:
    """Converts the pictures of one video to upright RGB images of one size, with square pixels."""

    def __init__(
        self, first: av.VideoFrame, pixel_aspect: float, box: Sequence[float] | None
    ) -> None:
        self._pixel_aspect = pixel_aspect
        self._box = box
        self._matrix = display_matrix(first)
        self._size = self._scaled_size(first)
        self._scaler = VideoReformatter()
        self._field_filters: dict[tuple[int, int, str], av.filter.Graph] = {}

    def _scaled_size(self, picture: av.VideoFrame) -> tuple[int, int]:
        """The width and height. Both are even, as H.264 needs."""
        refuse_too_large(picture.width, picture.height)
        width, height = picture.width * self._pixel_aspect, picture.height
        scale = 1 if self._box else SHORT_SIDE_PX / min(width, height)
        return 2 * round(width * scale / 2), 2 * round(height * scale / 2)

    def _one_field(self, picture: av.VideoFrame) -> av.VideoFrame:
        """Keeps every other line. These show one moment, and are enough for a small image."""
        kind = picture.width, picture.height, picture.format.name
        if kind not in self._field_filters:
            graph = self._field_filters[kind] = av.filter.Graph()
            source = graph.add_buffer(None, *kind[:2], picture.format, time_base=picture.time_base)
            graph.link_nodes(source, graph.add("field", "top"), graph.add("buffersink")).configure()
        self._field_filters[kind].vpush(picture)
        return self._field_filters[kind].vpull()

    def _rgb(self, picture: av.VideoFrame, size: tuple[int, int]) -> Image:
        if picture.interlaced_frame:
            picture = self._one_field(picture)
        pixel_format = "rgb48le" if is_hdr(picture) else "rgb24"
        rgb = self._scaler.reformat(picture, *size, pixel_format, threads=1).to_ndarray()
        if is_hdr(picture):
            return _to_standard_range(np.asarray(rgb, np.uint16), picture.color_trc)
        return np.asarray(rgb, np.uint8)

    def _upright(self, image: Image) -> Image:
        a, b, c, d = self._matrix
        across, down = a, d
        if is_sideways(self._matrix):
            image = image.swapaxes(0, 1)
            across, down = c, b
        return np.ascontiguousarray(image[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1])

    def __call__(self, picture: av.VideoFrame) -> Image:
        size = self._scaled_size(picture)
        if abs(size[0] / size[1] * self._size[1] / self._size[0] - 1) <= SAME_SHAPE_TOLERANCE:
            image = self._rgb(picture, self._size)
        else:  # The video has changed its shape, so add black bars as a player does.
            unpadded = PIL.Image.fromarray(self._rgb(picture, size))
            image = np.array(PIL.ImageOps.pad(unpadded, self._size))
        image = self._upright(image)
        return crop_square(image, self._box) if self._box else image
