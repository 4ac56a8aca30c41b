"""Training that is kept in the store when done, with its progress kept until then."""

from functools import cache, cached_property
from pathlib import Path

import torch

from pipeline.compute.device import best_device
from pipeline.compute.tensor_threads import using_cores
from pipeline.storage.files import atomic, file_sha256, fingerprint, store

# Within `pipeline`: all the code that computes while a run trains.
TRAINING_CODE = ("learning", "compute", "features/kernels/compiled.py")


@cache
def code_fingerprint(*names: str) -> str:
    """Of these packages and modules. Runs take minutes, so any edit to them may redo a run."""
    places = [Path(__file__).parents[1] / name for name in names]
    files = [file for p in places for file in (sorted(p.rglob("*.py")) if p.is_dir() else [p])]
    return fingerprint(list(map(file_sha256, files)), torch.__version__)


class StoredWork:
    @cached_property
    def key(self) -> str:
        """Of all that decides the result."""
        raise NotImplementedError

    def rough_seconds(self) -> float:
        """On one core. It puts long runs first, and says whether more processes would pay."""
        raise NotImplementedError

    def _work(self, folder: Path) -> None:
        raise NotImplementedError

    @property
    def stored(self) -> Path:
        return store("runs") / self.key

    @property
    def _progress_file(self) -> Path:
        """A GPU's random numbers cannot be taken up by a CPU."""
        return self.stored.with_suffix(f".{best_device().type}.progress")

    def __call__(self, cores: int) -> None:
        with using_cores(cores), atomic(self.stored) as folder:
            self._work(folder)
        for progress in self.stored.parent.glob(f"{self.key}.*"):
            progress.unlink(missing_ok=True)
