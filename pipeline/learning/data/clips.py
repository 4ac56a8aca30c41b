"""The rows of a task, and the table of features from which their batches are made."""

import mmap
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from pipeline.compute.device import send
from pipeline.learning.data.batch import Batch, RaggedSeconds

# Prefetching takes a little time even for clips that are in memory, so small tables skip it.
PREFETCH_ABOVE_BYTES = 2**30
CPU = torch.device("cpu")


@dataclass(frozen=True)
class Rows:
    """The indices of each row's clip, action and adverb. They stay on the CPU."""

    clip: Tensor
    action: Tensor
    adverb: Tensor  # It is -1 where the adverb is hidden.

    def __len__(self) -> int:
        return len(self.clip)

    def __getitem__(self, index: Tensor | slice) -> "Rows":
        return Rows(self.clip[index], self.action[index], self.adverb[index])

    def __add__(self, other: "Rows") -> "Rows":
        return Rows(
            torch.cat([self.clip, other.clip]),
            torch.cat([self.action, other.action]),
            torch.cat([self.adverb, other.adverb]),
        )

    def listed(self) -> list[list[int]]:
        return [self.clip.tolist(), self.action.tolist(), self.adverb.tolist()]

    def shuffled(self, clips: int, seed: int) -> Self:
        """Gives each clip the features of a random clip, as a control that should learn nothing."""
        order = torch.randperm(clips, generator=torch.Generator().manual_seed(seed))
        return replace(self, clip=order[self.clip])


RowsByRole = dict[str, Rows]


@dataclass(frozen=True)
class Clips:
    """The seconds of all clips, end to end and without padding.

    An augmented view may have several random draws. The table then holds all clips of the first
    draw, then all clips of the second, and so on. A batch picks a draw at random for each row.
    """

    seconds: Tensor  # Seconds x heads x channels
    first: Tensor  # The row of `seconds` where each clip starts.
    length: Tensor  # The number of seconds in each clip.
    draws: int = 1
    device: torch.device = CPU  # Where batches go.
    file: mmap.mmap | None = None  # The file behind `seconds`, if it is large enough to prefetch.

    @classmethod
    def end_to_end(cls, seconds: Tensor, length: Tensor, draws: int = 1) -> Self:
        return cls(seconds, length.cumsum(0) - length, length, draws)

    @classmethod
    def mapped(cls, path: Path, shape: tuple[int, int], length: Tensor, draws: int) -> Self:
        """Maps a file of float16. The system keeps as much of it in memory as there is room for."""
        with path.open("rb") as opened:
            file = mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ)
        with warnings.catch_warnings(action="ignore"):  # Torch warns that the buffer is read-only.
            seconds = torch.frombuffer(file, dtype=torch.float16).view(-1, *shape)
        clips = cls.end_to_end(seconds, length, draws)
        can_prefetch = hasattr(mmap, "MADV_WILLNEED")  # Windows has no madvise.
        if can_prefetch and len(file) > PREFETCH_ABOVE_BYTES:
            return replace(clips, file=file)
        return clips

    def on(self, device: torch.device) -> Self:
        """Sends batches to `device`. The table moves too if it fits in half of the free memory."""
        if device.type == "cuda":
            free_bytes, _ = torch.cuda.mem_get_info(device)
            if self.seconds.nbytes < free_bytes / 2:
                return replace(self, seconds=self.seconds.to(device), device=device, file=None)
        return replace(self, device=device)

    def batch(self, rows: Rows) -> Batch:
        first = self.first[rows.clip]
        length = self.length[rows.clip]
        if self.draws > 1:
            first += torch.randint_like(first, self.draws) * (len(self.seconds) // self.draws)
        if self.file:
            self._prefetch(self.file, first, length)
        seconds = RaggedSeconds(self.seconds, first, length, self.device)
        return Batch(seconds, send(rows.action, self.device), send(rows.adverb, self.device))

    def _prefetch(self, file: mmap.mmap, first: Tensor, length: Tensor) -> None:
        """Asks the disk for all these clips at once.

        Page faults would ask for one clip at a time, and would read far more than the clip.
        """
        bytes_per_second = self.seconds[0].nbytes
        starts = first * bytes_per_second
        ends = starts + length * bytes_per_second
        starts -= starts % mmap.PAGESIZE  # madvise must start at a page boundary.
        for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
            file.madvise(mmap.MADV_WILLNEED, start, end - start)
