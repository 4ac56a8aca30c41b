"""One run on several cores, with the bytes that it would have on one.

Torch's own threads cut a sum where their number says, and so round it differently. Here sizes
alone say where work is cut, so a run does not depend on how many others share the machine.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from typing import TypeVar

import torch

Result = TypeVar("Result")

_pool: ThreadPoolExecutor | None = None


def _start_thread() -> None:
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)  # Parts run inside an autograd function, or outside training.


@contextmanager
def using_cores(cores: int) -> Iterator[None]:
    global _pool
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with ThreadPoolExecutor(cores, initializer=_start_thread) as pool:
            _pool = pool if cores > 1 else None
            yield
    finally:
        _pool = None
        torch.set_num_threads(before)


def in_parts(work: Callable[[slice], Result], size: int, most_parts: int) -> list[Result]:
    """The results on equal parts of `range(size)`. A power of two of them suits most machines."""
    parts = 1 << (max(min(most_parts, size), 1).bit_length() - 1)
    ends = [size * n // parts for n in range(parts + 1)]
    each = _pool.map if _pool and parts > 1 else map
    return list(each(work, [slice(*bounds) for bounds in pairwise(ends)]))
