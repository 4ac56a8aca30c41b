"""What a stored model says about itself, as typed and versioned JSON.

A description is kept in the header of a weights file, or in a saved model's model.json. Reading
one does not import torch. docs/reference/methods.md gives an overview.
"""

import json
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict, Field
from safetensors import SafetensorError, safe_open

from pipeline import paths
from pipeline.config.params import Model
from pipeline.config.sections import Section, parse
from pipeline.errors import UserError
from pipeline.learning.data.vocabulary import Vocabulary
from pipeline.storage.files import fingerprint, write_json

MODEL_FILE = "model.safetensors"
HEADS_FILE = "heads.safetensors"
DESCRIPTION_FILE = "model.json"
# There is only one key, because safetensors writes several in an order that varies between runs.
HEADER_KEY = "adverbs"
# The baseline that reads no labels, in every task, and the value of `--model` that asks for it.
PRETRAINED = "pretrained"


class Description(Section):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    subject: ClassVar[str]  # What it describes, for messages.
    version_key: ClassVar[str] = "format_version"
    versions: ClassVar[tuple[int | str, ...]]  # All of these are read, and the last is written.

    def _versioned(self) -> dict[str, Any]:
        return {self.version_key: self.versions[-1]} | self.model_dump()

    @classmethod
    def _parse(cls, text: str | bytes, path: Path) -> Self:
        try:
            fields = json.loads(text)
        except ValueError as error:
            raise _damaged(path, error) from error
        if not isinstance(fields, dict) or fields.pop(cls.version_key, None) not in cls.versions:
            raise UserError(
                f"{path} is not {cls.subject} of format {' or '.join(map(str, cls.versions))}. "
                "If a later release wrote it, upgrade."
            )
        return parse(cls, fields, str(path))

    def header(self) -> dict[str, str]:
        """The metadata to save in a safetensors file."""
        return {HEADER_KEY: json.dumps(self._versioned())}

    @classmethod
    def read_header(cls, path: Path) -> Self:
        try:
            with safe_open(path, "numpy") as file:
                metadata = file.metadata() or {}
        except SafetensorError as error:
            raise _damaged(path, error) from error
        return cls._parse(metadata.get(HEADER_KEY, "{}"), path)


def _damaged(path: Path, error: Exception) -> UserError:
    return UserError(f"{path} is damaged: {error}. Copy or save it again.")


class MethodFile(Section):
    """The user's file that defines a model's method. It is identified by content, not by path."""

    name: str
    sha256: str


# The models of built-in methods are stored without this key.
OptionalMethodFile = Annotated[MethodFile | None, Field(exclude_if=lambda file: file is None)]


class WeightsDescription(Description):
    """How to rebuild the model of one training run."""

    subject = "an adverb model"
    versions = (1,)

    vocabulary: Vocabulary
    streams: dict[str, int]  # The number of channels of each stream.
    settings: Model | None
    kind: str
    options: dict[str, Any]
    method_file: OptionalMethodFile = None


class InputsDescription(Description):
    """How to prepare new videos and words exactly as they were prepared in training."""

    method: str
    encoder: str  # The text encoder.
    streams: dict[str, dict[str, Any]]  # Each stream's settings, as in params.yaml.
    identities: dict[str, dict[str, Any]]  # The weights and versions that each stream had.


class HeadDescription(InputsDescription):
    """A zero-shot head. One that was trained together with R(2+1)D has no stored streams."""

    subject = "a zero-shot head"
    version_key = "format"
    versions = ("zero_shot_head/1",)

    streams: dict[str, dict[str, Any]] | Literal["r2plus1d"]  # type: ignore[assignment]
    stream_widths: dict[str, int]
    widths: list[int]  # Of the video features, the text vectors and the hidden layer.


class SavedDescription(InputsDescription):
    """A saved model's model.json: all that the model knows apart from its weights."""

    subject = "a saved model"
    versions = (1, 2, 3)

    method_file: OptionalMethodFile = None
    task: str
    regime: str
    actions: list[str]
    pairs: list[tuple[str, str]]  # A positive margin favours a pair's first adverb.
    # The pairs that start from a no-label rule. Not in formats 1 and 2.
    ruled_pairs: list[tuple[str, str]] = []  # noqa: RUF012
    labels: dict[str, dict[str, int]]  # The number of labelled rows, by action and adverb.
    verbs: dict[str, str]  # The action that each word or spelling stands for.
    adverbs: dict[str, str]  # The adverb that each word or spelling stands for.
    clip_seconds: int  # The median length of the labelled clips.
    slopes: list[float]  # These turn each pair's margin into log odds.
    trusts: list[float] | None = None  # The probability that each pair was learnt. Not in format 1.
    calibration_rows: int  # The number of held-out rows behind the slopes and trusts.
    # Actions x pairs: the share of training clips for which the model chooses the first adverb.
    first_adverb_shares: Annotated[list[list[float]], Field(alias="usual")]
    sha256: dict[str, str]  # The checksum of each weights file.

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / DESCRIPTION_FILE
        if not path.is_file():
            raise UserError(
                f"{folder} holds no saved model. Run `dvc repro` in a study, which writes "
                f"{paths.SAVED_MODEL_DIR}, or name a copy of that folder with --model. For answers "
                f"that need no labels, give --model {PRETRAINED}."
            )
        return cls._parse(path.read_bytes(), path)

    def write(self, folder: Path) -> None:
        write_json(folder / DESCRIPTION_FILE, self._versioned())

    @property
    def key(self) -> str:
        return fingerprint(self.model_dump())

    @property
    def is_pretrained(self) -> bool:
        """Whether this describes the no-label rules, which are the same for every action."""
        return self.method == PRETRAINED

    @property
    def why_unfamiliar(self) -> str:
        return "blank" if self.is_pretrained else "unlike every training clip"

    def action_index(self, action: str) -> int:
        return 0 if self.is_pretrained else self.actions.index(action)

    @cached_property
    def has_labels(self) -> NDArray[np.bool_]:
        """Actions x pairs: whether the training labels are enough for an answer.

        The action needs a label in the pair, and each adverb one with some action.
        """
        counts = np.zeros((len(self.actions), len(self.pairs), 2), int)
        for index, action in enumerate(self.actions):
            labels = self.labels.get(action, {})
            counts[index] = [[labels.get(adverb, 0) for adverb in pair] for pair in self.pairs]
        return (counts.sum(axis=2) > 0) & (counts.sum(axis=0).min(axis=1) > 0)

    @cached_property
    def grounded(self) -> NDArray[np.bool_]:
        """Actions x pairs: whether there are enough labels, or else a no-label rule."""
        return self.has_labels | np.array([pair in self.ruled_pairs for pair in self.pairs])

    def pair_and_sign(self, adverb: str) -> tuple[int, int]:
        """The index of the adverb's pair, and 1 if it is the pair's first adverb or else -1."""
        (pair,) = (index for index, adverbs in enumerate(self.pairs) if adverb in adverbs)
        return pair, 1 if self.pairs[pair][0] == adverb else -1
