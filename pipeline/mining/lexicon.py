"""The word lists for mining: clusters of verbs and adverbs, antonyms, and words to ignore."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

from pydantic import StringConstraints

from pipeline import paths
from pipeline.config.params import Filter
from pipeline.config.sections import Section, parse, read_yaml
from pipeline.datasets.published import MINED_DATASETS, read_antonyms
from pipeline.errors import UserError
from pipeline.mining.grammar import PARTICLES
from pipeline.storage.files import locate
from pipeline.storage.spreadsheets import read_sheet

Word = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1)]


class _LexiconFile(Section):
    antonyms: list[tuple[Word, Word]]
    adverbs: dict[Word, list[Word]]
    non_visual: list[Word]
    idioms: dict[Word, list[Word]] = {}  # noqa: RUF012
    directions: dict[Word, list[Word]] = {}  # noqa: RUF012
    actions: dict[Word, list[Word]]


def _inflected(word: str, endings: Sequence[str]) -> Iterator[str]:
    """Returns the regular spellings of `word` with each ending. Endings must start with a vowel."""
    if re.fullmatch("[^aeiou]*[aeiou][^aeiouwxy]", word):
        stems = [word + word[-1]]  # "Hopping" is a form of "hop", but "hoping" is not.
    else:
        stems = [word.removesuffix("e"), word + word[-1]]
    return (stem + ending for stem in stems for ending in endings)


def _commonest_clusters(uses: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Takes pairs of a word and its cluster, and maps each word to its most common cluster."""
    return dict(pair for pair, _ in reversed(Counter(uses).most_common()))


@dataclass(frozen=True)
class Lexicon:
    """`action_of` and `adverb_of` map each word to the name of its cluster."""

    action_of: dict[str, str]
    adverb_of: dict[str, str]
    antonym_of: dict[str, str]
    non_visual: frozenset[str]
    idioms: frozenset[str]  # Phrases such as "sit down".
    # A word such as "up" is a direction only with the verbs that are listed for it here.
    directions: dict[str, frozenset[str]]
    is_published: bool = False  # Whether the clusters come from published annotations.

    def is_idiom(self, verb: str, word: str) -> bool:
        return f"{verb} {word}" in self.idioms or verb not in self.directions.get(word, [verb])

    @cached_property
    def adverb_forms(self) -> dict[str, str]:
        """Maps each form of an adverb to the listed word, such as "faster" to "fast"."""
        plain = [word for word in self.adverb_of if word not in PARTICLES and word[-2:] != "ly"]
        forms = {form: word for word in plain for form in _inflected(word, ["er", "est"])}
        return forms | {word: word for word in self.adverb_of}

    @cached_property
    def verb_forms(self) -> dict[str, str]:
        return {form: verb for verb in self.action_of for form in _inflected(verb, ["ing", "ed"])}

    def lemma_of(self, word: str, lemma: str) -> str:
        """Corrects the parser's lemma from the spelling. It may give "singe" for "singing"."""
        return lemma if lemma in self.action_of else self.verb_forms.get(word, lemma)

    def with_clusters_of(self, annotation_files: Sequence[Path]) -> Self:
        """Returns a lexicon with the clusters of published annotations, and with no antonyms.

        No verb and adverb that those annotations pair count as an idiom.
        """
        columns = ["action", "clustered_action", "adverb", "clustered_adverb"]
        rows = [
            [cell.lower() for cell in row]
            for path in annotation_files
            for row in read_sheet(path, columns).rows[columns].to_numpy().tolist()
        ]
        adverb_of = _commonest_clusters((word, adverb) for _, _, word, adverb in rows)
        pairs = {(verb, word) for verb, _, word, _ in rows}
        return replace(
            self,
            action_of=_commonest_clusters((verb, action) for verb, action, _, _ in rows),
            adverb_of=adverb_of,
            antonym_of={},
            non_visual=self.non_visual - adverb_of.keys(),
            idioms=self.idioms - {f"{verb} {word}" for verb, word in pairs},
            directions={
                word: verbs | {verb for verb, other in pairs if other == word}
                for word, verbs in self.directions.items()
            },
            is_published=True,
        )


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
    idioms = frozenset(f"{verb} {word}" for word, verbs in file.idioms.items() for verb in verbs)
    action_of = _cluster_of(file.actions, path)
    directions = {word: frozenset(verbs) for word, verbs in file.directions.items()}
    return Lexicon(action_of, adverb_of, antonym_of, frozenset(file.non_visual), idioms, directions)


def open_lexicon(settings: Filter) -> Lexicon:
    """Returns a study's lexicon, with the published clusters and antonyms if it asks for them."""
    lexicon = load_lexicon(locate(settings.lexicon))
    if settings.clusters == "lexicon":
        return lexicon
    folders = [paths.PUBLISHED_DIR / "datasets" / name for name in MINED_DATASETS]
    lexicon = lexicon.with_clusters_of([folder / "annotations.csv" for folder in folders])
    pairs = (pair for folder in folders for pair in read_antonyms(folder).to_numpy())
    return replace(lexicon, antonym_of=dict(pairs))
