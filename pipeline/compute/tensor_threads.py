"""Runs torch work in threads, with results that do not depend on the number of cores.

Torch divides a sum among its own threads, so their number changes the rounding. Here every
torch operation uses one thread, and only the size of the work decides how it is divided.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from threading import get_ident
from typing import TypeVar

import torch

from pipeline.compute.device import full_float32
from pipeline.compute.overrides import overridden

Result = TypeVar("Result")

# The pool of the open `using_cores` block, and how many threads it adds to the caller's own.
_pool: ThreadPoolExecutor | None = None
_extra_threads = 0


def torch_threads(count: int) -> AbstractContextManager[None]:
    """Gives torch this many threads inside the block. Torch keeps a count for each thread."""
    name = "torch threads", get_ident()
    return overridden(name, torch.get_num_threads, torch.set_num_threads, count)


def _prepare_thread() -> None:
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)  # The work is inside an autograd function, or is not training.


@contextmanager
def tensor_pool(cores: int) -> Iterator[ThreadPoolExecutor]:
    """A pool of threads. Inside the block, each torch operation uses one thread and no TF32."""
    with (
        torch_threads(1),
        full_float32(),
        ThreadPoolExecutor(cores, initializer=_prepare_thread) as pool,
    ):
        yield pool


@contextmanager
def using_cores(cores: int) -> Iterator[None]:
    """Lets `in_parts` use this many cores inside the block."""
    global _pool, _extra_threads
    try:
        with tensor_pool(cores) as _pool:
            _extra_threads = cores - 1
            yield
    finally:
        _pool = None
        _extra_threads = 0


def in_parts(work: Callable[[slice], Result], size: int, most_parts: int) -> list[Result]:
    """Divides `range(size)` into equal parts, and returns the result of `work` on each.

    The number of parts is a power of two, which most machines can share evenly among cores.
    """
    limit = max(min(most_parts, size), 1)
    parts = 2 ** (limit.bit_length() - 1)
    waiting = iter(range(parts))
    results: dict[int, Result] = {}

    def take_parts() -> None:
        for part in waiting:
            results[part] = work(slice(size * part // parts, size * (part + 1) // parts))

    threads = min(_extra_threads, parts - 1)
    futures = [_pool.submit(take_parts) for _ in range(threads)] if _pool else []
    take_parts()  # This thread works too, because waking another takes as long as a small part.
    for future in futures:
        future.result()
    return [results[part] for part in range(parts)]
