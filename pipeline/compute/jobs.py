"""Resumable training jobs. The store keeps a job's progress, and then its result."""

import shutil
from collections.abc import Mapping, Sequence
from functools import cache, cached_property, partial
from pathlib import Path

import torch

from pipeline.compute import cluster
from pipeline.compute.device import best_device
from pipeline.compute.processes import Call, in_processes
from pipeline.compute.tensor_threads import using_cores
from pipeline.compute.threads import cores
from pipeline.storage.files import atomic, file_sha256, fingerprint, store

# The parts of `pipeline` that compute while a run trains.
TRAINING_CODE = ("learning", "compute", "evaluation/accuracy.py")
SECONDS_TO_START_PROCESSES = 4  # Each has to import torch.


@cache
def code_fingerprint(*names: str) -> str:
    """A fingerprint of these packages and modules of `pipeline`, and of torch's version.

    A run takes only minutes, so it is acceptable that any edit to them trains it again.
    """
    files = []
    for name in names:
        path = Path(__file__).parents[1] / name
        files += sorted(path.rglob("*.py")) if path.is_dir() else [path]
    return fingerprint([file_sha256(file) for file in files], torch.__version__)


class StoredWork:
    """A job that fills one folder in the store."""

    @cached_property
    def key(self) -> str:
        """A fingerprint of everything that decides the result."""
        raise NotImplementedError

    def rough_seconds(self) -> float:
        """An estimate for one core. It decides the order of jobs, and whether to use processes."""
        raise NotImplementedError

    def write_result(self, folder: Path) -> None:
        """Writes the result in `folder`."""
        raise NotImplementedError

    @property
    def result_dir(self) -> Path:
        """The folder of the result. It exists only once the job is complete."""
        return store("runs") / self.key

    @property
    def progress_file(self) -> Path:
        """Each kind of device has its own, because a CPU cannot resume a GPU's random numbers."""
        return self.result_dir.with_suffix(f".{best_device().type}.progress")

    def __call__(self, cores: int) -> None:
        with using_cores(cores), atomic(self.result_dir) as folder:
            self.write_result(folder)
        for progress in self.result_dir.parent.glob(f"{self.key}.*"):
            progress.unlink(missing_ok=True)


def _with_shares_of_cores(jobs: Sequence[StoredWork], workers: int) -> list[Call]:
    """The last round may have fewer jobs than workers, and then each job gets more cores."""
    rounds = [jobs[first : first + workers] for first in range(0, len(jobs), workers)]
    return [partial(job, cores() // len(together)) for together in rounds for job in together]


def _run_all(jobs: Sequence[StoredWork]) -> None:
    jobs = sorted(jobs, key=lambda job: -job.rough_seconds())
    workers = min(len(jobs), cores()) if best_device().type == "cpu" else 1
    seconds_saved = sum(job.rough_seconds() for job in jobs) * (1 - 1 / workers)
    if cluster.connect():
        cluster.call_each([partial(job, 1) for job in jobs])
    elif seconds_saved > SECONDS_TO_START_PROCESSES:
        in_processes(_with_shares_of_cores(jobs, workers), workers, "Training", "runs")
    else:
        for job in jobs:
            job(cores())


def complete(jobs: Mapping[Path, StoredWork]) -> None:
    """Runs the jobs that are not in the store yet, and copies each job's result to its folder.

    Jobs with the same key run once. That happens when an ablation changes nothing.
    """
    if missing := {job.key: job for job in jobs.values() if not job.result_dir.exists()}:
        _run_all(list(missing.values()))
    for out, job in jobs.items():
        shutil.copytree(job.result_dir, out, dirs_exist_ok=True)
