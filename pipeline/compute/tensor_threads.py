"""One run on several cores, with the bytes that it would have on one.

Torch's own threads cut a sum where their number says, and so round it differently. Here sizes
alone say where work is cut, so a run does not depend on how many others share the machine.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

Result = TypeVar("Result")

_pool: ThreadPoolExecutor | None = None
_helpers = 0


def _start_thread() -> None:
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)  # Parts run inside an autograd function, or outside training.


@contextmanager
def using_cores(cores: int) -> Iterator[None]:
    global _pool, _helpers
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with ThreadPoolExecutor(cores, initializer=_start_thread) as _pool:
            _helpers = cores - 1
            yield
    finally:
        _pool, _helpers = None, 0
        torch.set_num_threads(before)


def in_parts(work: Callable[[slice], Result], size: int, most_parts: int) -> list[Result]:
    """The results on equal parts of `range(size)`. A power of two of them suits most machines."""
    parts = 1 << (max(min(most_parts, size), 1).bit_length() - 1)
    waiting, results = iter(range(parts)), dict[int, Result]()

    def take_parts() -> None:
        for n in waiting:
            results[n] = work(slice(size * n // parts, size * (n + 1) // parts))

    # This thread works too: waking another takes as long as a small part.
    helping = [_pool.submit(take_parts) for _ in range(min(_helpers, parts - 1))] if _pool else []
    take_parts()
    for helper in helping:
        helper.result()
    return [results[n] for n in range(parts)]
