"""Reads rules.yaml, which says in words and names what each rule is made of."""

from functools import cache
from pathlib import Path
from typing import Any

from pipeline.config.sections import Section, parse, read_yaml

DEFINITIONS_FILE = Path(__file__).with_name("rules.yaml")


class Source(Section):
    """A stream that rules can read."""

    settings: dict[str, Any]  # As under `streams` in the params. The rules were measured on these.
    identity: dict[str, Any]  # A stream gets the rules only if its identity has all of these.


class Version(Section):
    """One way to add up a pair's cues. Its result is the log odds of the first adverb."""

    scales: dict[str, float]  # By source.
    bias: float = 0
    passed: bool = False  # Whether it reached the bar. Otherwise it is only measured.


class Definition(Section):
    """All that was tried for one antonym pair."""

    adverbs: tuple[str, str]
    spellings: tuple[list[str], list[str]] = ([], [])  # Other words for each adverb.
    is_direction: bool = False  # Whether it is one of the three axes along which a subject moves.
    # By source: the weight of each class, prompt or channel. A cue is their weighted sum.
    cues: dict[str, dict[str, float]]
    versions: list[Version]  # The preferred one comes first.
    calibration_rows: int = 0
    caveat: str | None = None  # It is shown with the answers.

    @property
    def words(self) -> list[list[str]]:
        """Every word for each of the two adverbs."""
        return [[name, *more] for name, more in zip(self.adverbs, self.spellings, strict=True)]

    @property
    def passed(self) -> list[Version]:
        return [version for version in self.versions if version.passed]


class Definitions(Section):
    sources: dict[str, Source]
    pairs: list[Definition]


@cache
def _read(path: Path) -> Definitions:
    return parse(Definitions, read_yaml(path), str(path))


def read_definitions() -> Definitions:
    return _read(DEFINITIONS_FILE)
