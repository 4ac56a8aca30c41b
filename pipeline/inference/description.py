"""model.json: all that a saved model knows apart from its weights. Reading it needs no torch."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pipeline.config.sections import Section, parse
from pipeline.errors import UserError
from pipeline.storage.files import fingerprint, write_json

FORMAT_VERSION = 2
SAVED_MODEL = Path("models/saved")
DESCRIPTION_FILE, HEADS_FILE = "model.json", "heads.safetensors"


class Description(Section):
    method: str
    task: str
    regime: str
    actions: list[str]
    pairs: list[tuple[str, str]]  # A lead counts for a pair's first adverb.
    labels: dict[str, dict[str, int]]  # The labelled rows of each action and adverb.
    verbs: dict[str, str]  # The action that each word or spelling stands for,
    adverbs: dict[str, str]  # and likewise the adverb.
    encoder: str
    streams: dict[str, dict[str, Any]]  # As in params.yaml,
    identities: dict[str, dict[str, Any]]  # and the weights and versions that they had.
    clip_seconds: int  # The median of the training clips.
    slopes: list[float]  # From each pair's lead to its log odds.
    trusts: list[float] | None = None  # The chance that each pair was learnt. Format 1 has none.
    calibration_rows: int  # The held-out rows on which both were fitted.
    usual: list[list[float]]  # Actions x pairs: the share of training clips given the first adverb.
    sha256: dict[str, str]  # Of the files of weights.

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            fields = json.loads((path := folder / DESCRIPTION_FILE).read_bytes())
        except (FileNotFoundError, NotADirectoryError) as error:
            raise UserError(
                f"{folder} holds no saved model. Run `dvc repro` in a study, which writes "
                f"{SAVED_MODEL}, or name a copy of that folder with --model."
            ) from error
        except ValueError as error:
            raise UserError(f"{path} is damaged: {error}. Copy or save it again.") from error
        if not isinstance(fields, dict) or fields.pop("format_version", 0) not in (
            1,
            FORMAT_VERSION,
        ):
            raise UserError(
                f"{path} is not of format 1 or {FORMAT_VERSION}. If it is newer, upgrade."
            )
        return parse(cls, fields, str(path))

    def write(self, folder: Path) -> None:
        write_json(
            folder / DESCRIPTION_FILE, {"format_version": FORMAT_VERSION} | self.model_dump()
        )

    @property
    def key(self) -> str:
        return fingerprint(self.model_dump())

    @cached_property
    def grounded(self) -> NDArray[np.bool_]:
        """Actions x pairs: whether the action has a label in the pair, and both its adverbs any."""
        counts = np.array(
            [
                [[self.labels.get(action, {}).get(adverb, 0) for adverb in p] for p in self.pairs]
                for action in self.actions
            ]
        )
        return (counts.sum(axis=2) > 0) & (counts.sum(axis=0).min(axis=1) > 0)

    def place_of(self, adverb: str) -> tuple[int, int]:
        """Its pair, and 1 if it is the first of it or else -1."""
        (pair,) = (n for n, adverbs in enumerate(self.pairs) if adverb in adverbs)
        return pair, 1 if self.pairs[pair][0] == adverb else -1

    def windows(self, seconds: int) -> list[tuple[int, int]]:
        """A video cut into parts of about the training clips' length."""
        parts = max(seconds // self.clip_seconds, 1)
        return [(seconds * n // parts, seconds * (n + 1) // parts) for n in range(parts)]
