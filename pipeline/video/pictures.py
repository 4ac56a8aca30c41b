"""From a decoded picture to the image that a player would show, at our size."""

from collections.abc import Sequence

import av
import numpy as np
import PIL.Image
import PIL.ImageOps
from av.video.reformatter import VideoReformatter

from pipeline.video.actor import square_round
from pipeline.video.faults import BadClipError
from pipeline.video.hdr import HLG, PQ, to_standard_range
from pipeline.video.snippet import SHORT_SIDE_PX, Image

MOST_PIXELS = 8192 * 4320
LONGEST_ASPECT = 32
SAME_SHAPE_WITHIN = 0.03  # Sizes are rounded, so 640 x 360 may go on as 426 x 240.


def refuse_too_large(width: int, height: int) -> None:
    if width * height > MOST_PIXELS or max(width, height) > LONGEST_ASPECT * min(width, height):
        limits = f"8192 x 4320, or {LONGEST_ASPECT} times as long as wide"
        raise BadClipError("too_large", f"its picture of {width} x {height} is beyond {limits}")


def display_matrix(picture: av.VideoFrame) -> tuple[int, int, int, int]:
    """The a, b, c and d by which a player shows the point (x, y) at (ax + cy, bx + dy)."""
    if (matrix := picture.side_data.get("DISPLAYMATRIX")) is None:
        return 1, 0, 0, 1
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    return a, b, c, d


def is_hdr(picture: av.VideoFrame) -> bool:
    return picture.color_trc in (PQ, HLG)


class Painter:
    """Gives upright RGB images of one shape, with square pixels and the even sides of H.264."""

    def __init__(
        self, first: av.VideoFrame, pixel_aspect: float, box: Sequence[float] | None
    ) -> None:
        self._pixel_aspect, self._box = pixel_aspect, box
        self._matrix = display_matrix(first)
        self._size = self._scaled_size(first)
        self._scaler = VideoReformatter()
        self._field_filters: dict[tuple[int, int, str], av.filter.Graph] = {}

    @property
    def is_sideways(self) -> bool:
        a, b, _, _ = self._matrix
        return abs(b) > abs(a)

    def _scaled_size(self, picture: av.VideoFrame) -> tuple[int, int]:
        refuse_too_large(picture.width, picture.height)
        width, height = picture.width * self._pixel_aspect, picture.height
        scale = 1 if self._box else SHORT_SIDE_PX / min(width, height)
        return 2 * round(width * scale / 2), 2 * round(height * scale / 2)

    def _one_field(self, picture: av.VideoFrame) -> av.VideoFrame:
        """Every other line, which all show one moment. At our size, the rest would add little."""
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
        layout = "rgb48le" if is_hdr(picture) else "rgb24"
        rgb = self._scaler.reformat(picture, *size, layout, threads=1).to_ndarray()
        if is_hdr(picture):
            return to_standard_range(np.asarray(rgb, np.uint16), picture.color_trc)
        return np.asarray(rgb, np.uint8)

    def _upright(self, image: Image) -> Image:
        a, b, c, d = self._matrix
        across, down = a, d
        if self.is_sideways:
            image, across, down = image.swapaxes(0, 1), c, b
        return np.ascontiguousarray(image[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1])

    def __call__(self, picture: av.VideoFrame) -> Image:
        size = self._scaled_size(picture)
        if abs(size[0] / size[1] * self._size[1] / self._size[0] - 1) <= SAME_SHAPE_WITHIN:
            image = self._rgb(picture, self._size)
        else:  # As a player does, it fits the new shape into the first.
            image = np.array(
                PIL.ImageOps.pad(PIL.Image.fromarray(self._rgb(picture, size)), self._size)
            )
        image = self._upright(image)
        return square_round(image, self._box) if self._box else image
