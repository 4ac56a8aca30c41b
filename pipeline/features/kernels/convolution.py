"""3D convolution with SAME padding, a bias and a ReLU: plainly, and by Winograd's algorithm.

That algorithm (Lavin and Gray, 2016) needs a sixth of the multiplications. It cuts the video into
overlapping tiles, and reads each tile and the kernel as polynomials. Once both are evaluated at
a few points along each axis, their convolution is one product at each point.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pipeline.compute.compiled import compiled
from pipeline.features.kernels.pooling import padded

TILE_PX = 4  # The side of an output tile. Larger tiles save little more, and lose digits.
FLOATS_PER_STRIP = 1 << 22  # Larger strips leave the cache, and smaller ones reread the kernel.
_POINTS = (1, 0, -1, 2, -2, 0.5)
_NO_FLOOR = np.finfo(np.float32).min
_ZERO = np.float32(0)

Matrix = tuple[tuple[np.float32, ...], ...]  # As tuples, so that Numba unrolls its loops.
Array = Any
Strided = tuple[Array, int, int]  # A flat array, the start of its first row, and the row step.


def plain_convolution(video: Tensor, kernel: Tensor, bias: Tensor | None, stride: int) -> Tensor:
    """The video and the result are batch x frames x height x width x channels."""
    size = kernel.shape[2]
    padding = size // 2
    if stride > 1:  # Then SAME pads the two sides unequally, which conv3d cannot do.
        video = padded(video, (size,) * 3, (stride,) * 3)
        padding = 0
    result = functional.conv3d(video.movedim(-1, 1), kernel, bias, stride, padding)
    return result.relu_().movedim(1, -1)


@compiled
def _mix(matrix: Matrix, source: Strided, target: Strided, length: int, floor: np.float32) -> None:
    """Writes the matrix times the source's rows into the target's, with no value below `floor`."""
    read, first_read, read_step = source
    written, first_written, write_step = target
    for i in range(len(matrix)):
        weights = matrix[i]
        # Indices are unsigned, so that Numba does not check whether each is negative.
        start = np.uint64(first_written + i * write_step)
        for x in range(np.uint64(length)):
            total = _ZERO
            for j in range(len(weights)):
                total += weights[j] * read[np.uint64(first_read + j * read_step) + x]
            written[start + x] = max(total, floor)


@compiled
def _to_points(
    in_time: Matrix, in_space: Matrix, video: Array, frames: int, first_row: int, values: Array
) -> None:
    """Evaluates a strip of tiles at the points. One tile gives `frames` frames of output.

    `values` has three axes of points (time, down, right), three of tiles, and one of channels.
    """
    moments, points, _, layers, rows, columns, channels = values.shape
    line, frame, plane = video[0, 0].size, video[0].size, values[0, 0, 0].size  # In floats.
    source, target = video.ravel(), values.ravel()
    band = points * line
    bands = np.empty(moments * band, np.float32)
    lines = np.empty(band, np.float32)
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
    """Turns the products at the points into a strip of the output video, and applies the ReLU."""
    moments, points, _, layers, rows, columns, channels = values.shape
    line, frame, plane = video[0, 0].size, video[0].size, values[0, 0, 0].size
    source, target = values.ravel(), video.ravel()
    band = TILE_PX * line
    bands = np.empty(moments * band, np.float32)
    lines = np.empty(points * line, np.float32)
    for layer, row in np.ndindex(layers, rows):
        for moment in range(moments):
            for point, column in np.ndindex(points, columns):
                left = point * line + column * TILE_PX * channels
                tile = (moment * points + point) * points * plane
                tile += ((layer * rows + row) * columns + column) * channels
                _mix(in_space, (source, tile, plane), (lines, left, channels), channels, _NO_FLOOR)
            _mix(in_space, (lines, 0, line), (bands, moment * band, line), line, _NO_FLOOR)
        top = layer * len(in_time) * frame + (first_row + row) * band
        _mix(in_time, (bands, 0, band), (target, top, frame), band, _ZERO)


def _evaluation(points: int, coefficients: int) -> Tensor:
    """The matrix from a polynomial to its values at the points. The last point is infinity."""
    finite = torch.tensor(_POINTS[: points - 1], dtype=torch.float64)
    powers = torch.arange(coefficients)
    return torch.cat([finite[:, None] ** powers, (powers == coefficients - 1)[None]])


def _inverse(points: int) -> Matrix:
    return tuple(map(tuple, _evaluation(points, points).inverse().T.float().numpy()))


def _transpose(points: int, outputs: int) -> Matrix:
    return tuple(map(tuple, _evaluation(points, outputs).T.float().numpy()))


def _folded(video: Tensor, stride: int) -> Tensor:
    """Turns each cube of pixels into one pixel with more channels, so that the stride is 1."""
    for axis in (2, 1, 0):
        video = video.unflatten(axis, (-1, stride))
    return video.movedim((1, 3), (3, 4)).flatten(3, 6)


class WinogradConvolution:
    """`plain_convolution` for one video, in float32 on a CPU. The stride must divide every side."""

    def __init__(self, kernel: Tensor, bias: Tensor, stride: int, tile_frames: int) -> None:
        """`kernel` is outputs x inputs x frames x height x width, of size 3, or 7 with stride 2."""
        self._stride = stride
        self._bias = bias
        self._tile = tile_frames, TILE_PX, TILE_PX
        whole = functional.pad(kernel, [0, -kernel.shape[2] % stride] * 3)
        folded = _folded(whole.permute(2, 3, 4, 1, 0), stride)
        taps = len(folded)
        self._points = [size + taps - 1 for size in self._tile]
        moments, points, _ = self._points
        self._to_points = _inverse(moments), _inverse(points)
        self._from_points = _transpose(moments, tile_frames), _transpose(points, TILE_PX)
        in_time, in_space = (_evaluation(n, taps).float() for n in (moments, points))
        evaluation = torch.kron(in_time, torch.kron(in_space, in_space))
        at_points = evaluation @ folded.reshape(taps**3, -1)
        self._kernel = at_points.unflatten(1, folded.shape[3:])  # Points x inputs x outputs.

    def __call__(self, video: Tensor) -> Tensor:
        """The video and the result are frames x height x width x channels."""
        video = _folded(video, self._stride)
        *sides, channels = video.shape
        tiles = np.ceil(np.divide(sides, self._tile)).astype(int)
        layers, rows, columns = tiles
        later, below, right = (tiles - 1) * self._tile + self._points - sides - 1
        source = functional.pad(video, [0, 0, 1, right, 1, below, 1, later]).numpy()
        result = np.empty([*tiles * self._tile, len(self._bias)], np.float32)
        floats = len(self._kernel) * tiles.prod() * len(self._bias)
        for strip in np.array_split(range(rows), min(math.ceil(floats / FLOATS_PER_STRIP), rows)):
            shape = (*self._points, layers, len(strip), columns, -1)
            values = video.new_empty(len(self._kernel), layers * len(strip) * columns, channels)
            _to_points(
                *self._to_points, source, self._tile[0], strip[0], values.view(shape).numpy()
            )
            products = torch.bmm(values, self._kernel)
            products[0] += self._bias  # The value at (1, 1, 1) reaches every pixel of its tile.
            _from_points(*self._from_points, products.view(shape).numpy(), strip[0], result)
        return torch.from_numpy(result)[: sides[0], : sides[1], : sides[2]]
