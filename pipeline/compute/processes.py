"""Runs side by side: a process for each core here, or a task for each core or GPU of a cluster."""

import multiprocessing
import os
import pickle
import shutil
import signal
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from typing import cast

from tqdm import tqdm

from pipeline.compute import cluster
from pipeline.compute.device import best_device
from pipeline.compute.jobs import StoredWork
from pipeline.compute.threads import cores, keep_freed_memory

SECONDS_TO_START_PROCESSES = 4  # They have to import torch.


def _carry_out(job: StoredWork, cores: int = 1) -> None:
    keep_freed_memory()
    job(cores)


@dataclass(frozen=True)
class _Parcel:
    """Arrives as its job, by value. Torch would use shared memory, which containers lack."""

    job: StoredWork

    def __reduce__(self) -> tuple[Callable[[bytes], StoredWork], tuple[bytes]]:
        return pickle.loads, (pickle.dumps(self.job),)


def _start_process() -> None:
    def die_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    Thread(target=die_with_parent, daemon=True).start()


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Processes started within this never see Ctrl-C. Their parent does, and stops them."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _in_processes(jobs: Sequence[StoredWork], workers: int) -> None:
    spawn, others = multiprocessing.get_context("spawn"), set(multiprocessing.active_children())
    with ProcessPoolExecutor(workers, spawn, _start_process) as pool:
        try:
            # A last round of fewer jobs than workers has cores to spare.
            rounds = [jobs[n : n + workers] for n in range(0, len(jobs), workers)]
            with _interrupts_held():
                futures = [
                    pool.submit(
                        _carry_out, cast(StoredWork, _Parcel(job)), cores() // len(together)
                    )
                    for together in rounds
                    for job in together
                ]
            for future in tqdm(as_completed(futures), "Training", len(jobs), unit=" runs"):
                future.result()
        except BaseException:
            for process in set(multiprocessing.active_children()) - others:
                process.kill()  # Their progress is saved.
            raise


def _side_by_side(jobs: Sequence[StoredWork]) -> None:
    jobs = sorted(jobs, key=lambda job: -job.rough_seconds())
    workers = min(len(jobs), cores() if best_device().type == "cpu" else 1)
    saving = sum(job.rough_seconds() for job in jobs) * (1 - 1 / max(workers, 1))
    if jobs and cluster.connect():
        cluster.call_each(_carry_out, jobs)
    elif saving > SECONDS_TO_START_PROCESSES:
        _in_processes(jobs, workers)
    else:
        for job in jobs:
            _carry_out(job, cores())


def complete(jobs: Mapping[Path, StoredWork]) -> None:
    """Fills each folder. Jobs may share a key, as when an ablation changes nothing."""
    _side_by_side(list({job.key: job for job in jobs.values() if not job.stored.exists()}.values()))
    for out, job in jobs.items():
        shutil.copytree(job.stored, out, dirs_exist_ok=True)
