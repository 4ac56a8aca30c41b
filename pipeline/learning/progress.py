"""All that a run holds between two epochs, kept so that a killed run ends as an unbroken one."""

import io
import time
from collections.abc import Iterable
from multiprocessing import parent_process
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from pipeline.storage.files import write_bytes

SAVE_EVERY_SECONDS = 30  # What a kill can lose.


class Progress:
    def __init__(
        self, path: Path, parts: list[Any], batch_order: torch.Generator, device: torch.device
    ) -> None:
        """Takes up whatever an earlier try has left at `path`. Each part has a `state_dict`."""
        self._path, self._parts, self._saved_at = path, parts, time.monotonic()
        self._generators = [batch_order, torch.default_generator]
        if device.type == "cuda":
            self._generators.append(torch.cuda.default_generators[device.index or 0])
        self.epochs, self.history = 0, list[dict[str, float | None]]()
        if path.exists():
            saved = torch.load(path, map_location="cpu", weights_only=True)
            self.epochs, self.history, states, seeds = saved
            for part, state in zip(self._parts, states, strict=True):
                part.load_state_dict(state)
            for generator, state in zip(self._generators, seeds, strict=True):
                generator.set_state(state)

    def remaining(self, epochs: int, title: str) -> Iterable[int]:
        left = range(self.epochs, epochs)
        # The bars of runs side by side would overwrite one another.
        return left if parent_process() else tqdm(left, title, unit=" epochs", mininterval=1)

    def finish_epoch(self) -> None:
        self.epochs += 1
        if time.monotonic() - self._saved_at >= SAVE_EVERY_SECONDS:
            states = [part.state_dict() for part in self._parts]
            seeds = [generator.get_state() for generator in self._generators]
            content = io.BytesIO()
            torch.save((self.epochs, self.history, states, seeds), content)
            write_bytes(self._path, content.getbuffer())
            self._saved_at = time.monotonic()
