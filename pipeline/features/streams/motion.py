"""A stream without weights: statistics of dense flow, for the camera and the subject separately.

Positions are in short sides of the picture from its centre, and speeds in short sides a second.
Arrays are frames x points. A complex number holds a vector: right + i down.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.config.sections import Section
from pipeline.features.arrays import FeatureArray
from pipeline.features.backbones.flow import flow_fields, rough_dis
from pipeline.features.streams.base import Stream
from pipeline.video.snippet import FRAME_RATE, Snippet

Array = NDArray[Any]

FLOW_SHORT_SIDE_PX = 128
GRID_STEP_PX = 4
STILL_SPEED = 0.03  # About what compression noise gives in a still picture.
_TINY = 1e-8


class Motion(Stream):
    snippets_per_call = 2

    def __init__(self, settings: Section, key: str) -> None:
        self.identity = {"network": "motion", "version": 2}

    def __call__(self, snippets: Sequence[Snippet]) -> FeatureArray:
        return np.array([list(describe_motion(s).values()) for s in snippets], np.float32)


def _fit_similarity(velocity: Array, points: Array, weights: Array) -> tuple[Array, Array]:
    """Fits each frame's shift, and its zoom and roll as one complex number, by least squares.

    With points and velocities as complex numbers, velocity = shift + (zoom + i roll) point.
    """
    weights = weights / (weights.sum(axis=1, keepdims=True) + _TINY)
    middle = (weights * points).sum(axis=1, keepdims=True)
    mean_velocity = (weights * velocity).sum(axis=1, keepdims=True)
    offsets = points - middle
    spread = (weights * np.abs(offsets) ** 2).sum(axis=1, keepdims=True)
    turn = (weights * velocity * offsets.conj()).sum(axis=1, keepdims=True) / (spread + 1e-4)
    return mean_velocity - turn * middle, turn


def _per_frame(snippet: Snippet) -> dict[str, Array]:
    """Twelve measures of motion, each with one value for each frame."""
    flow = np.stack(flow_fields([snippet], rough_dis, FLOW_SHORT_SIDE_PX)[0])
    _, height, width, _ = flow.shape
    grid = slice(GRID_STEP_PX // 2, None, GRID_STEP_PX)
    down, right = (axis[grid, grid].ravel() for axis in np.indices((height, width)))
    points = ((right - width / 2 + 1j * (down - height / 2)) / FLOW_SHORT_SIDE_PX).astype("c8")
    velocity = flow.view("c8")[:, grid, grid].reshape(len(flow), -1)
    velocity = velocity * (FRAME_RATE / FLOW_SHORT_SIDE_PX)

    # Most of the picture moves with the camera, so each fit gives the other points less weight.
    weights = np.ones(velocity.shape, np.float32)
    for _ in range(4):
        shift, turn = _fit_similarity(velocity, points, weights)
        subject = velocity - shift - turn * points
        speed = np.abs(subject)
        weights = 1 / (speed**2 + STILL_SPEED**2)

    moving = np.maximum(speed - STILL_SPEED, 0)
    share = moving / (moving.sum(axis=1, keepdims=True) + _TINY)
    subject_velocity = (share * subject).sum(axis=1)
    _, subject_turn = _fit_similarity(subject, points, moving)
    position = (share * points).sum(axis=1)
    offsets = points - position[:, None]
    return {
        "camera_right": shift.real[:, 0],
        "camera_down": shift.imag[:, 0],
        "camera_zoom": turn.real[:, 0],
        "camera_roll": turn.imag[:, 0],
        "subject_right": subject_velocity.real,
        "subject_down": subject_velocity.imag,
        "subject_growth": subject_turn.real[:, 0],
        "subject_spin": subject_turn.imag[:, 0],
        "subject_speed": (share * speed).sum(axis=1),
        "subject_area": (moving > 0).mean(axis=1, dtype=np.float32),
        "subject_width": np.sqrt((share * offsets.real**2).sum(axis=1)),
        "subject_height": np.sqrt((share * offsets.imag**2).sum(axis=1)),
    }


def describe_motion(snippet: Snippet) -> dict[str, float]:
    """The stream's 52 features by name."""
    series = _per_frame(snippet)
    values = np.stack(list(series.values()))
    summaries = {
        "mean": values.mean(axis=1),
        "size": np.abs(values).mean(axis=1),
        "spread": values.std(axis=1),
        "change": np.abs(np.diff(values, axis=1)).mean(axis=1),
    }
    # Speeds span orders of magnitude, and arcsinh is linear near zero and logarithmic above.
    features = {
        f"{name}_{summary}": float(np.arcsinh(value / STILL_SPEED))
        for summary, column in summaries.items()
        for name, value in zip(series, column, strict=True)
    }
    speed = series["subject_speed"]
    paused = speed <= np.maximum(0.25 * speed.max(), STILL_SPEED)
    velocity = series["subject_right"] + 1j * series["subject_down"]
    return features | {
        "paused_share": float(paused.mean()),
        "least_speed": float(np.arcsinh(speed.min() / STILL_SPEED)),
        "greatest_speed": float(np.arcsinh(speed.max() / STILL_SPEED)),
        "reversals": float(((velocity[1:] * velocity[:-1].conj()).real < 0).mean()),
    }
