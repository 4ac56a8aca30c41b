"""Loops that Numba compiles on first use, and keeps compiled on disk."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Free of the interpreter's lock, and free to reorder sums so as to use vector instructions."""
    return cast(
        Function, numba.njit(function, nogil=True, fastmath=True, error_model="numpy", cache=True)
    )
