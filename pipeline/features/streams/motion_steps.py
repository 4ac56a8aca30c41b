"""Splits the flow between two pictures into the camera's motion and the subject's.

A flow estimator reports motion everywhere, even in noise and on blank walls. So a point counts as
part of the subject only if its own flow predicts the next picture much better than the camera's
motion does, and by more than the noise.

A complex number holds a vector: right + i down.
"""

from collections import Counter
from functools import lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from pipeline.video.snippet import Image, Snippet

Array = NDArray[Any]

TINY = 1e-8
SHORT_SIDE_PX = 128
POINT_STEP_PX = 2  # The subject is described at points that are this far apart.
_POINTS = np.s_[::POINT_STEP_PX, ::POINT_STEP_PX]
_SAMPLE = np.s_[2::4, 2::4]  # These points are enough for the noise and the camera.
_PATCH_PX = 5
_IDENTITY = np.eye(6, dtype=np.float32)  # For the unknowns of the camera's fit.

# Errors and noise are in squared grey levels.
ROUNDING_NOISE = 0.25
TEXTURE_ERROR_SHARE = 0.02  # A sharp edge leaves this much error when it is 0.14 px out of place.
# How many times smaller the flow's error is than the camera's, where a point begins to count as
# the subject and where it counts fully.
SUBJECT_ERROR_RATIOS = (1.5, 3.5)
# At a cut, flow leaves more error than a sensor's noise, and this share of the picture's variance.
MIN_CUT_ERROR = 25
CUT_ERROR_SHARE = 0.6
# Each round of the camera's fit gives less weight to points that it misses by more than this.
CAMERA_TOLERANCES_PX = (1, 0.5, 0.25, 0.12, 0.12)
MIN_BACKGROUND_RADIUS = 0.2  # In short sides. A smaller patch of texture is a subject.


class Step(NamedTuple):
    """The motion between two pictures. Lengths are in short sides, and rates are per second."""

    seconds: float  # The time halfway between the pictures.
    frames: int  # How many of the snippet's frames it stands for.
    camera_shift: complex
    camera_turn: complex  # Zoom + i roll.
    velocity: Array  # Rows x columns of points, relative to the background.
    subject: Array  # How surely each point belongs to a moving subject, from 0 to 1.


@lru_cache(maxsize=8)
def positions(rows: int, columns: int) -> Array:
    """The place of each point of a picture, in short sides from its centre."""
    down, right = np.indices((rows, columns))
    centred = right - (columns - 1) / 2 + 1j * (down - (rows - 1) / 2)
    return np.asarray(centred / min(rows, columns), np.complex64)


def fit_similarity(velocity: Array, points: Array, weights: Array) -> tuple[Array, Array]:
    """Fits each frame's shift, and its zoom and roll as one complex number, by least squares.

    With points and velocities as complex numbers, velocity = shift + (zoom + i roll) point.
    """
    weights = weights / (weights.sum(axis=1, keepdims=True) + TINY)
    middle = (weights * points).sum(axis=1, keepdims=True)
    mean_velocity = (weights * velocity).sum(axis=1, keepdims=True)
    offsets = points - middle
    spread = (weights * np.abs(offsets) ** 2).sum(axis=1, keepdims=True)
    turn = (weights * velocity * offsets.conj()).sum(axis=1, keepdims=True) / (spread + 1e-4)
    return mean_velocity - turn * middle, turn


def _grey(image: Image) -> Array:
    """It is not rounded, because a dark picture has few grey levels to begin with."""
    scale = SHORT_SIDE_PX / min(image.shape[:2])
    small = cv2.resize(image, None, None, scale, scale, cv2.INTER_AREA)
    return cv2.cvtColor(small.astype(np.float32), cv2.COLOR_RGB2GRAY)


def _brightened(greys: Array) -> Array:
    """Bytes for the flow estimator, with the shadows lifted so that it can follow dark subjects."""
    white = max(float(np.percentile(greys[:, ::8, ::8], 99)), 16)
    return np.asarray(255 * np.sqrt(np.minimum((greys + 4) / (white + 4), 1)), np.uint8)


def _flow_estimator(pairs: int) -> cv2.DISOpticalFlow:
    """OpenCV's Dense Inverse Search, set for a second that has so many pairs of pictures."""
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    estimator.setFinestScale(0)  # Anything coarser loses limbs and distant people.
    estimator.setGradientDescentIterations(8)
    # A second gets the same number of patches at any frame rate. With few pictures things move
    # far between them, and closer patches follow that better.
    estimator.setPatchStride(round(1.5 * pairs**0.5))
    return estimator


def _median(values: Array) -> float:
    """NumPy's own takes four times as long on so few values."""
    ordered = np.sort(values, axis=None)
    return float(ordered[(ordered.size - 1) // 2] + ordered[ordered.size // 2]) / 2


def _error(before: Array, moved_back: Array) -> Array:
    """How far two pictures differ round each pixel. A change of exposure does not count."""
    difference = moved_back - before
    difference -= _median(difference[::8, ::8])
    difference *= difference
    return cv2.blur(difference, (_PATCH_PX, _PATCH_PX))


def _without_flow(picture: Array, flow_px: Array) -> Array:
    """Moves each pixel back to where the flow says that it came from."""
    offsets = flow_px.view(np.float32).reshape(*picture.shape, 2)
    how = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    return cv2.remap(picture, offsets, None, how, borderMode=cv2.BORDER_REPLICATE)


def _without_camera(picture: Array, camera: Array) -> Array:
    """The same for the flow of the camera's fit, which is an affine map."""
    shift, turn, shear = camera.tolist()
    corner = complex(positions(*picture.shape)[0, 0])
    per_pixel = 1 / min(picture.shape)
    # Where a step to the right, a step down and the top left corner go.
    columns = np.array(
        [
            1 + (turn + shear) * per_pixel,
            1j + 1j * (turn - shear) * per_pixel,
            shift + turn * corner + shear * corner.conjugate(),
        ]
    )
    matrix = np.array([columns.real, columns.imag])
    how = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(picture, matrix, picture.shape[::-1], None, how, cv2.BORDER_REPLICATE)


def _fit_camera(flow_px: Array, normals: Array, points: Array) -> Array:
    """Fits flow = shift + turn * point + shear * conj(point) to the majority of the points.

    An edge shows only the motion across it, so only the flow along `normals` is fitted. Their
    length, from 0 to 1, says how far each point can be trusted.
    """
    trust = np.abs(normals) ** 2 + 1e-6
    shares = trust / trust.sum()
    offsets = points - (shares * points).sum()
    if shares @ np.abs(offsets) ** 2 < MIN_BACKGROUND_RADIUS**2:
        return np.zeros(3, np.complex64)
    # The rows multiply the real and imaginary parts of the three unknowns.
    terms = normals, normals * points.conj(), normals * points
    design = np.array([part for term in terms for part in (term.real, term.imag)])
    across = (flow_px * normals.conj()).real.copy()
    weights = np.ones_like(trust)
    for tolerance in CAMERA_TOLERANCES_PX:
        weighted = design * weights
        ridge = 1e-3 * (weights @ trust) * _IDENTITY
        fit = np.linalg.solve(weighted @ design.T + ridge, weighted @ across)
        weights = 1 / ((across - fit @ design) ** 2 / trust + tolerance**2)
    return fit.astype(np.float32).view(np.complex64)


def _split(before: Array, after: Array, flow_px: Array) -> tuple[Array, Array, Array] | None:
    """The camera's fit, the rest of the flow and the subject's points, or None at a cut."""
    flow_error = _error(before, _without_flow(after, flow_px))
    right, down = (cv2.Sobel(before, -1, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1)))
    texture = cv2.blur(right * right + down * down, (_PATCH_PX, _PATCH_PX))
    # Black bars and burnt-out skies have no noise, and would hide that of the rest.
    errors = flow_error[_SAMPLE][texture[_SAMPLE] > 1e-3]
    noise = ROUNDING_NOISE + (_median(errors) if errors.size else 0)
    if noise > MIN_CUT_ERROR and flow_error.mean() > CUT_ERROR_SHARE * before.var():
        return None

    pixels = positions(*before.shape)
    gradient = right[_SAMPLE] + 1j * down[_SAMPLE]
    normals = gradient * (1 / np.sqrt(np.abs(gradient) ** 2 + noise + flow_error[_SAMPLE]))
    camera = _fit_camera(flow_px[_SAMPLE].ravel(), normals.ravel(), pixels[_SAMPLE].ravel())
    camera_error = _error(before, _without_camera(after, camera))
    still_error = _error(before, after)
    if np.log((camera_error[_SAMPLE] + noise) / (still_error[_SAMPLE] + noise)).mean() >= 0:
        camera, camera_error = 0 * camera, still_error

    expected_error = flow_error[_POINTS] + 2 * noise + TEXTURE_ERROR_SHARE * texture[_POINTS]
    low, high = SUBJECT_ERROR_RATIOS
    subject = np.clip((camera_error[_POINTS] / expected_error - low) / (high - low), 0, 1)
    # Where the camera takes a patch out of the picture, there is nothing to compare it with.
    points = pixels[_POINTS].copy()  # NumPy is faster on values that lie side by side.
    camera_px = camera[0] + camera[1] * points + camera[2] * points.conj()
    target = points + camera_px * (1 / SHORT_SIDE_PX)
    corner = pixels[-1 - _PATCH_PX // 2, -1 - _PATCH_PX // 2]
    subject *= (np.abs(target.real) < corner.real) & (np.abs(target.imag) < corner.imag)
    return camera, flow_px[_POINTS] - camera_px, subject


def measure_steps(snippet: Snippet) -> list[Step]:
    """One step for each pair of source pictures in the snippet, in order. Cuts are left out."""
    greys = np.array([_grey(image) for image in snippet.images])
    brightened = _brightened(greys)
    pairs = Counter(snippet.steps)
    estimator = _flow_estimator(len(pairs))
    steps = []
    for (before, after), frames in sorted(pairs.items()):
        start, end = snippet.seconds[before], snippet.seconds[after]
        if start == end:  # The clip has ended.
            continue
        flow = estimator.calc(brightened[before], brightened[after], None)  # type: ignore[call-overload]
        if parts := _split(greys[before], greys[after], flow.view(np.complex64)[..., 0]):
            camera_px, rest_px, subject = parts
            per_second = 1 / (SHORT_SIDE_PX * float(end - start))
            shift, turn, _ = camera_px * per_second
            steps.append(
                Step((start + end) / 2, frames, shift, turn, rest_px * per_second, subject)
            )
    return steps
