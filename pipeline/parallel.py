"""Per-item work on every core. Decoding, OpenCV and torch all release the interpreter's lock."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Event
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    workers: int,
    title: str,
    unit: str,
    stop: Event | None = None,
) -> Iterator[Result]:
    """Results in order. Few items are started ahead, so memory is flat and an error stops soon.

    `stop` is set on leaving, for work that would otherwise go on waiting.
    """
    pool = ThreadPoolExecutor(workers)
    started: deque[Future[Result]] = deque()
    try:
        positions = range(len(items))
        for position in tqdm(positions, title, unit=f" {unit}", mininterval=1) if items else ():
            ahead = items[position + len(started) : position + 4 * workers]
            started.extend(pool.submit(work, item) for item in ahead)
            yield started.popleft().result()
    finally:
        if stop:
            stop.set()
        pool.shutdown(cancel_futures=True)
