"""Loops that Numba compiles on first use, and keeps compiled on disk."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """The compiled function releases the GIL, and may reorder sums to use vector instructions."""
    return cast(
        Function, numba.njit(function, nogil=True, fastmath=True, error_model="numpy", cache=True)
    )
