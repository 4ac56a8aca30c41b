"""All that a run holds between two epochs, kept so that a killed run ends as an unbroken one."""

import time
from pathlib import Path
from typing import Any

import torch

from pipeline.files import atomic
from pipeline.learning.methods.base import Objective

SAVE_EVERY_SECONDS = 30  # What a kill can lose.


class Progress:
    def __init__(
        self,
        path: Path,
        method: Objective,
        optimiser: torch.optim.Optimizer,
        batch_order: torch.Generator,
    ) -> None:
        """Takes up whatever an earlier try has left at `path`."""
        self._path, self._saved_at = path, time.monotonic()
        self._parts: list[Any] = [method.model, method, optimiser]
        self._generators = [batch_order, torch.default_generator]
        if (device := method.model.antonym.device).type == "cuda":
            self._generators.append(torch.cuda.default_generators[device.index])
        self.epochs, self.history = 0, list[dict[str, float | None]]()
        if path.exists():
            saved = torch.load(path, map_location="cpu", weights_only=True)
            self.epochs, self.history, states, seeds = saved
            for part, state in zip(self._parts, states, strict=True):
                part.load_state_dict(state)
            for generator, state in zip(self._generators, seeds, strict=True):
                generator.set_state(state)

    def finish_epoch(self) -> None:
        self.epochs += 1
        if time.monotonic() - self._saved_at >= SAVE_EVERY_SECONDS:
            states = [part.state_dict() for part in self._parts]
            seeds = [generator.get_state() for generator in self._generators]
            with atomic(self._path) as partial:
                torch.save((self.epochs, self.history, states, seeds), partial)
            self._saved_at = time.monotonic()
