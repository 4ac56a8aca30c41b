"""Moved to pipeline.learning.kernels.linear. This module goes once nothing imports it."""

from pipeline.learning.kernels.linear import Linear, linear

__all__ = ["Linear", "linear"]
