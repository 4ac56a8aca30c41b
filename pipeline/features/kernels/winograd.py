"""3D convolution with a sixth of the multiplications (Lavin and Gray, 2016), in float32 on a CPU.

The video is cut into overlapping tiles. Read as polynomials and evaluated at a few points along
each axis, a tile and a kernel are convolved by one product at each point.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pipeline.compute.compiled import compiled

TILE_PX = 4  # Of output. Larger tiles save little more, and lose digits.
FLOATS_PER_STRIP = 1 << 22  # Larger strips leave the cache, and smaller ones reread the kernel.
_POINTS = (1, 0, -1, 2, -2, 0.5)
_NO_FLOOR, _ZERO = np.finfo(np.float32).min, np.float32(0)

Matrix = tuple[tuple[np.float32, ...], ...]  # As tuples, so that Numba unrolls its loops.
Array = Any
Rows = tuple[Array, int, int]  # A flat array, where its first row starts, and the step to the next.


@compiled
def _mix(matrix: Matrix, source: Rows, target: Rows, length: int, floor: np.float32) -> None:
    """Writes the matrix times the source's rows."""
    (read, first_read, read_step), (written, first_written, write_step) = source, target
    for i in range(len(matrix)):
        # Unsigned, or each index would be checked for counting from the end.
        weights, start = matrix[i], np.uint64(first_written + i * write_step)
        for x in range(np.uint64(length)):
            total = _ZERO
            for j in range(len(weights)):
                total += weights[j] * read[np.uint64(first_read + j * read_step) + x]
            written[start + x] = max(total, floor)


@compiled
def _to_points(
    in_time: Matrix, in_space: Matrix, video: Array, frames: int, first_row: int, values: Array
) -> None:
    """Fills `values`: 3 axes of points, 3 of tiles, and channels. A tile gives `frames` frames."""
    moments, points, _, layers, rows, columns, channels = values.shape
    line, frame, plane = video[0, 0].size, video[0].size, values[0, 0, 0].size
    source, target, band = video.ravel(), values.ravel(), points * line
    bands, lines = np.empty(moments * band, np.float32), np.empty(band, np.float32)
    for layer, row in np.ndindex(layers, rows):
        top = layer * frames * frame + (first_row + row) * TILE_PX * line
        _mix(in_time, (source, top, frame), (bands, 0, band), band, _NO_FLOOR)
        for moment in range(moments):
            _mix(in_space, (bands, moment * band, line), (lines, 0, line), line, _NO_FLOOR)
            for point, column in np.ndindex(points, columns):
                left = point * line + column * TILE_PX * channels
                tile = (moment * points + point) * points * plane
                tile += ((layer * rows + row) * columns + column) * channels
                _mix(in_space, (lines, left, channels), (target, tile, plane), channels, _NO_FLOOR)


@compiled
def _from_points(
    in_time: Matrix, in_space: Matrix, values: Array, first_row: int, video: Array
) -> None:
    """The way back, ending with the ReLU."""
    moments, points, _, layers, rows, columns, channels = values.shape
    line, frame, plane = video[0, 0].size, video[0].size, values[0, 0, 0].size
    source, target, band = values.ravel(), video.ravel(), TILE_PX * line
    bands, lines = np.empty(moments * band, np.float32), np.empty(points * line, np.float32)
    for layer, row in np.ndindex(layers, rows):
        for moment in range(moments):
            for point in range(points):
                tiles = (moment * points + point) * points * plane + (
                    layer * rows + row
                ) * columns * channels
                for column in range(columns):
                    left, tile = (
                        point * line + column * TILE_PX * channels,
                        tiles + column * channels,
                    )
                    _mix(
                        in_space,
                        (source, tile, plane),
                        (lines, left, channels),
                        channels,
                        _NO_FLOOR,
                    )
            _mix(in_space, (lines, 0, line), (bands, moment * band, line), line, _NO_FLOOR)
        top = layer * len(in_time) * frame + (first_row + row) * band
        _mix(in_time, (bands, 0, band), (target, top, frame), band, _ZERO)


def _evaluation(points: int, coefficients: int) -> Tensor:
    """Maps a polynomial to its values at the points, the last of which is infinity."""
    finite = torch.tensor(_POINTS[: points - 1], dtype=torch.float64)
    powers = torch.arange(coefficients)
    return torch.cat([finite[:, None] ** powers, (powers == coefficients - 1)[None]])


def _inverse(points: int) -> Matrix:
    return tuple(map(tuple, _evaluation(points, points).inverse().T.float().numpy()))


def _transpose(points: int, outputs: int) -> Matrix:
    return tuple(map(tuple, _evaluation(points, outputs).T.float().numpy()))


def _folded(video: Tensor, stride: int) -> Tensor:
    """Makes each cube of pixels one pixel with more channels, on which a stride is a step."""
    for axis in (2, 1, 0):
        video = video.unflatten(axis, (-1, stride))
    return video.movedim((1, 3), (3, 4)).flatten(3, 6)


class WinogradConvolution:
    """A convolution with SAME padding, then its bias and a ReLU. The stride divides every side."""

    def __init__(self, kernel: Tensor, bias: Tensor, stride: int, tile_frames: int) -> None:
        """`kernel` is outputs x inputs x frames x height x width, of size 3, or 7 with stride 2."""
        self._stride, self._bias, self._tile = stride, bias, (tile_frames, TILE_PX, TILE_PX)
        whole = functional.pad(kernel, [0, -kernel.shape[2] % stride] * 3)
        folded = _folded(whole.permute(2, 3, 4, 1, 0), stride)
        taps = len(folded)
        self._points = [size + taps - 1 for size in self._tile]
        moments, points, _ = self._points
        self._to_points = _inverse(moments), _inverse(points)
        self._from_points = _transpose(moments, tile_frames), _transpose(points, TILE_PX)
        in_time, in_space = (_evaluation(n, taps).float() for n in (moments, points))
        at_points = torch.kron(in_time, torch.kron(in_space, in_space)) @ folded.reshape(
            taps**3, -1
        )
        self._kernel = at_points.unflatten(1, folded.shape[3:])  # Points x inputs x outputs.

    def __call__(self, video: Tensor) -> Tensor:
        """Frames x height x width x channels, in and out."""
        video = _folded(video, self._stride)
        *sides, channels = video.shape
        layers, rows, columns = tiles = -(-np.array(sides) // self._tile)
        later, below, right = (tiles - 1) * self._tile + self._points - sides - 1
        padded = functional.pad(video, [0, 0, 1, right, 1, below, 1, later]).numpy()
        result = np.empty([*tiles * self._tile, len(self._bias)], np.float32)
        floats = len(self._kernel) * tiles.prod() * len(self._bias)
        for strip in np.array_split(range(rows), min(-(-floats // FLOATS_PER_STRIP), rows)):
            shape = (*self._points, layers, len(strip), columns, -1)
            values = video.new_empty(len(self._kernel), layers * len(strip) * columns, channels)
            _to_points(
                *self._to_points, padded, self._tile[0], strip[0], values.view(shape).numpy()
            )
            products = torch.bmm(values, self._kernel)
            products[0] += self._bias  # The value at (1, 1, 1) reaches every pixel of its tile.
            _from_points(*self._from_points, products.view(shape).numpy(), strip[0], result)
        return torch.from_numpy(result)[: sides[0], : sides[1], : sides[2]]
