"""From a user's words to the model's actions and adverbs."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from pipeline.errors import UserError, suggest
from pipeline.inference.description import HEADS_FILE, Description

MAX_CHARACTERS = 200


def plain(words: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", words.lower()))


@dataclass(frozen=True)
class Query:
    action: str | None
    adverb: str | None
    notes: list[str]  # How words that are not the model's own were taken.


def _checked(words: str) -> str:
    if not 0 < len(plain(words)) <= MAX_CHARACTERS:
        raise UserError(f"'{words[:40]}' should be a few words, such as 'fold' or 'fold gently'.")
    return plain(words)


@dataclass(frozen=True)
class Terms:
    description: Description
    folder: Path

    def vector(self, words: str) -> NDArray[np.float32]:
        from pipeline.features.text import known_vectors  # Takes seconds.

        if vectors := known_vectors([_checked(words)], self.description.encoder):
            return vectors[plain(words)]
        hint = suggest(plain(words), self.description.verbs)
        raise UserError(f"Neither the model nor its word vectors know '{words}'.{hint}")

    def action(self, verb: str) -> Query:
        if action := self.description.verbs.get(_checked(verb)):
            note = f"'{verb}' is taken as '{action}', whose cluster holds it."
            return Query(action, None, [] if plain(action) == plain(verb) else [note])
        vector, known = self.vector(verb), load_file(self.folder / HEADS_FILE)["action_words"]
        cosines = known @ vector / np.linalg.norm(known, axis=1) / np.linalg.norm(vector)
        action = self.description.actions[cosines.argmax()]
        note = (
            f"The model has not learnt '{verb}'. It is taken as '{action}', whose word vector is "
            f"the nearest (cosine {cosines.max():.2f})."
        )
        return Query(action, None, [note])

    def query(self, text: str) -> Query:
        """An action, an adverb, or both in either order."""
        words, known = _checked(text).split(), self.description
        if " ".join(words) in known.verbs:
            return self.action(text)
        cuts = [(words[:n], words[n:]) for n in range(len(words))]
        cuts += [(words[n:], words[:n]) for n in range(len(words) - 1, 0, -1)]
        halves = [(" ".join(verb), " ".join(manner)) for verb, manner in cuts]
        for verb, manner in sorted(halves, key=lambda half: half[0] not in known.verbs):
            if adverb := known.adverbs.get(manner):
                found = self.action(verb) if verb else Query(None, None, [])
                note = f"'{manner}' is taken as '{adverb}', whose cluster holds it."
                return Query(found.action, adverb, found.notes + [note] * (plain(adverb) != manner))
        # A word vector cannot stand in for an adverb: its antonym's is among the nearest.
        for verb, manner in halves:
            if verb in known.verbs or (manner.endswith("ly") and " " not in manner):
                listed = ", ".join(adverb for pair in known.pairs for adverb in pair)
                hint = suggest(manner, known.adverbs)
                raise UserError(f"'{manner}' is not among the model's adverbs: {listed}.{hint}")
        return self.action(text)
