"""Per-item work on every core. Decoding, OpenCV and torch all release the interpreter's lock."""

import ctypes
import os
import platform
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Event
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    if limit := os.environ.get("ADVERBS_CORES"):
        return int(limit)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def keep_freed_memory() -> None:
    """glibc hands large blocks back at once, and getting them again took a sixth of I3D's time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3  # As in malloc.h.
        for option, megabytes in {trim_threshold: 256, top_pad: 64, mmap_threshold: 32}.items():
            ctypes.CDLL(None).mallopt(option, megabytes << 20)


def in_threads(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    workers: int,
    title: str | None = None,
    unit: str = "",
    stop: Event | None = None,
) -> Iterator[Result]:
    """Results in order. Few items are started ahead, so memory is flat and an error stops soon.

    `stop` is set on leaving, for work that would otherwise go on waiting.
    """
    pool = ThreadPoolExecutor(workers)
    started: deque[Future[Result]] = deque()
    try:
        positions = range(len(items))
        for position in (
            tqdm(positions, title, unit=f" {unit}", mininterval=1) if title and items else positions
        ):
            ahead = items[position + len(started) : position + 4 * workers]
            started.extend(pool.submit(work, item) for item in ahead)
            yield started.popleft().result()
    finally:
        if stop:
            stop.set()
        pool.shutdown(cancel_futures=True)
