"""Rows, and the table of seconds from which their batches are drawn."""

import mmap
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from pipeline.compute.device import send
from pipeline.learning.data.ragged import Seconds
from pipeline.learning.models.attention import Batch

# Asking the disk for a batch's clips costs a little even when they are in memory already.
PREFETCH_ABOVE_BYTES = 2**30


@dataclass(frozen=True)
class Rows:
    """Indices for each row. They stay on the CPU, where batches are drawn."""

    clip: Tensor
    action: Tensor
    adverb: Tensor  # -1 where it is hidden.

    def __len__(self) -> int:
        return len(self.clip)

    def __getitem__(self, index: Tensor | slice) -> "Rows":
        return Rows(self.clip[index], self.action[index], self.adverb[index])

    def __add__(self, other: "Rows") -> "Rows":
        return Rows(*map(torch.cat, zip(vars(self).values(), vars(other).values(), strict=True)))

    def listed(self) -> list[list[int]]:
        return [self.clip.tolist(), self.action.tolist(), self.adverb.tolist()]

    def shuffled(self, clips: int, seed: int) -> Self:
        """Each clip with the features of a random clip: the control that should learn nothing."""
        order = torch.randperm(clips, generator=torch.Generator().manual_seed(seed))
        return replace(self, clip=order[self.clip])


@dataclass(frozen=True)
class Clips:
    """The seconds of all clips end to end, with no padding. A view has them once for each draw."""

    seconds: Tensor  # Seconds x heads x channels
    first: Tensor
    length: Tensor
    draws: int = 1
    device: torch.device = torch.device("cpu")  # Of the batches.  # noqa: RUF009
    file: mmap.mmap | None = None  # Behind `seconds`, if the system may have to read it again.

    @classmethod
    def end_to_end(cls, seconds: Tensor, length: Tensor, draws: int = 1) -> Self:
        return cls(seconds, length.cumsum(0) - length, length, draws)

    @classmethod
    def mapped(cls, path: Path, shape: tuple[int, int], length: Tensor, draws: int) -> Self:
        """From a file of float16. The system keeps as much of it in memory as there is room for."""
        with path.open("rb") as opened:
            file = mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ)
        with warnings.catch_warnings(action="ignore"):  # That torch has no read-only tensors.
            seconds = torch.frombuffer(file, dtype=torch.float16).view(-1, *shape)
        clips = cls.end_to_end(seconds, length, draws)
        return replace(clips, file=file) if len(file) > PREFETCH_ABOVE_BYTES else clips

    def on(self, device: torch.device) -> Self:
        """A table that would crowd the GPU stays here, and each batch is sent."""
        if device.type == "cuda" and self.seconds.nbytes < torch.cuda.mem_get_info(device)[0] / 2:
            return replace(self, seconds=self.seconds.to(device), device=device, file=None)
        return replace(self, device=device)

    def _prefetch(self, file: mmap.mmap, first: Tensor, length: Tensor) -> None:
        """Left to page faults, a disk would get one request at a time, for far more than a clip."""
        start, size = (seconds * self.seconds[0].nbytes for seconds in (first, length))
        lead = start % mmap.PAGESIZE
        for span in zip((start - lead).tolist(), (size + lead).tolist(), strict=True):
            file.madvise(mmap.MADV_WILLNEED, *span)

    def batch(self, rows: Rows) -> Batch:
        first, length = self.first[rows.clip], self.length[rows.clip]
        if self.draws > 1:
            first += torch.randint_like(first, self.draws) * (len(self.seconds) // self.draws)
        if self.file:
            self._prefetch(self.file, first, length)
        action, adverb = (send(column, self.device) for column in (rows.action, rows.adverb))
        return Batch(Seconds(self.seconds, first, length, self.device), action, adverb)
