"""From high dynamic range to the colours that every network was trained on.

The curves and the matrix are those of ITU-R BT.2100 and BT.2087. PyAV's FFmpeg lacks `zscale`, and
its scaler's own conversion takes seconds to start.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from pipeline.video.snippet import Image

PQ, HLG = 16, 18  # FFmpeg's numbers for these transfer curves.
REFERENCE_WHITE_NITS = 203
KNEE = 0.9  # Of white. Brighter light is compressed, and not cut off.
_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


@cache
def _light(transfer: int) -> NDArray[np.float32]:
    """For each 16-bit level, as a share of reference white."""
    signal = np.linspace(0, 1, 2**16)
    if transfer == PQ:
        root = signal ** (1 / 78.84375)
        linear = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
        nits = 10_000 * linear ** (1 / 0.1593017578125)
    else:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = 1000 * np.where(signal <= 0.5, signal**2 / 3, bright) ** 1.2
    return (nits / REFERENCE_WHITE_NITS).astype(np.float32)


def to_standard_range(rgb: NDArray[np.uint16], transfer: int) -> Image:
    light = np.maximum(_light(transfer)[rgb] @ _TO_BT709.T, 0)
    compressed = KNEE + (1 - KNEE) * np.tanh((light - KNEE) / (1 - KNEE))
    return (255 * np.minimum(light, np.maximum(compressed, KNEE)) ** (1 / 2.4) + 0.5).astype(
        np.uint8
    )
