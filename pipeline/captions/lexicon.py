"""Which words mean the same action or manner, which manners are opposite, which cannot be seen."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import StringConstraints

from pipeline.errors import UserError
from pipeline.sections import Section, parse, read_yaml

Word = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1)]


class _LexiconFile(Section):
    antonyms: list[tuple[Word, Word]]
    adverbs: dict[Word, list[Word]]
    non_visual: list[Word]
    actions: dict[Word, list[Word]]


@dataclass(frozen=True)
class Lexicon:
    action_of: dict[str, str]
    adverb_of: dict[str, str]
    antonym_of: dict[str, str]
    non_visual: frozenset[str]


def _cluster_of(clusters: dict[str, list[str]], path: Path) -> dict[str, str]:
    cluster_of: dict[str, str] = {}
    for cluster, words in clusters.items():
        for word in [cluster, *words]:
            if cluster_of.setdefault(word, cluster) != cluster:
                raise UserError(
                    f"{path}: '{word}' is in both '{cluster_of[word]}' and '{cluster}'. Keep one."
                )
    return cluster_of


def load_lexicon(path: Path) -> Lexicon:
    file = parse(_LexiconFile, read_yaml(path), str(path))
    antonym_of: dict[str, str] = {}
    for pair in file.antonyms:
        for adverb, antonym in (pair, pair[::-1]):
            if adverb in antonym_of:
                raise UserError(f"{path}: '{adverb}' is twice under antonyms. Keep one.")
            antonym_of[adverb] = antonym
    adverb_of = _cluster_of({adverb: [] for adverb in antonym_of} | file.adverbs, path)
    if both := sorted(adverb_of.keys() & set(file.non_visual)):
        raise UserError(f"{path}: '{both[0]}' is both an adverb and non-visual. Keep one.")
    return Lexicon(
        _cluster_of(file.actions, path), adverb_of, antonym_of, frozenset(file.non_visual)
    )
