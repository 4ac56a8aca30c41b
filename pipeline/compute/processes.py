"""Runs independent calls in a pool of processes, which never outlive their parent."""

import multiprocessing
import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Thread

from tqdm import tqdm

from pipeline.compute.allocator import keep_freed_memory

Call = Callable[[], None]


@dataclass(frozen=True)
class _ByValue:
    """Sends a call by plain pickling.

    Otherwise torch would send its tensors through shared memory, which containers often lack.
    """

    call: Call

    def __call__(self) -> None:
        self.call()

    def __reduce__(self) -> tuple[Callable[[bytes], Call], tuple[bytes]]:
        return pickle.loads, (pickle.dumps(self.call),)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _prepare_worker() -> None:
    keep_freed_memory()
    Thread(target=_exit_with_parent, daemon=True).start()


@contextmanager
def _interrupts_blocked() -> Iterator[None]:
    """Processes started in this block never see Ctrl-C. Their parent does, and stops them."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def in_processes(calls: Sequence[Call], workers: int, title: str, unit: str) -> None:
    """Makes every call, with a progress bar. An error or Ctrl-C kills the workers at once."""
    unrelated = set(multiprocessing.active_children())
    with ProcessPoolExecutor(
        workers, multiprocessing.get_context("spawn"), _prepare_worker
    ) as pool:
        try:
            with _interrupts_blocked():
                futures = [pool.submit(_ByValue(call)) for call in calls]
            for future in tqdm(as_completed(futures), title, len(calls), unit=f" {unit}"):
                future.result()
        except BaseException:
            for process in set(multiprocessing.active_children()) - unrelated:
                process.kill()
            raise
