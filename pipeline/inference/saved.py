"""A saved model, with its weights and streams loaded.

Sizes: N clips, A actions, K actions for each clip, P antonym pairs.
"""

from collections.abc import Sequence
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from pipeline.errors import UserError
from pipeline.features.recorded import check_identity, reopen_streams
from pipeline.inference.action_head import ActionHead
from pipeline.inference.calibration import calibrated
from pipeline.inference.directions import Directions
from pipeline.inference.familiarity import Familiarity
from pipeline.inference.terms import Terms
from pipeline.learning.checkpoints import load_model
from pipeline.learning.models.base import clip_means
from pipeline.learning.models.descriptions import HEADS_FILE, MODEL_FILE, SavedDescription
from pipeline.storage.files import file_sha256

if TYPE_CHECKING:
    from pipeline.features.views import View

# A model of format 1 stores no training clips. It takes a clip as familiar if it is at most this
# many times as far from their mean as the furthest training clip.
FORMAT_1_DISTANCE = 1.25


class SavedModel:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.description = SavedDescription.read(folder)
        for name in (MODEL_FILE, HEADS_FILE):
            path = folder / name
            if not path.is_file() or file_sha256(path) != self.description.sha256.get(name):
                raise UserError(f"{path} is missing, damaged or another model's. Copy it again.")
        self.terms = Terms(self.description, folder)
        self.adverb_model = load_model(folder / MODEL_FILE)
        self._heads = load_file(folder / HEADS_FILE)
        self._action_head = ActionHead(*self._tensors_of(ActionHead))

    def _tensors_of(self, head_class: type[Any]) -> list[Tensor]:
        return [self._heads[field.name] for field in fields(head_class)]

    def check_stream(self, name: str, identity: dict[str, Any]) -> None:
        check_identity(self.folder, name, self.description.identities[name], identity)

    @cached_property
    def views(self) -> dict[str, "View"]:
        """The streams, in the model's order and exactly as in training."""
        return reopen_streams(self.description.streams, self.description.identities, self.folder)

    @cached_property
    def directions(self) -> Directions | None:
        """None if the model does not start from the no-label rules."""
        has_rules = "direction_rules" in self._heads
        return Directions(*self._tensors_of(Directions)) if has_rules else None

    def action_probabilities(self, clips: Sequence[Tensor]) -> Tensor:
        """N x A probabilities."""
        return self._action_head.logits(clip_means(clips)).softmax(dim=1)

    def are_familiar(self, clips: Sequence[Tensor]) -> list[bool]:
        """Whether each clip is like those on which the model was trained or tested."""
        means = clip_means(clips)
        if "known_clips" not in self._heads:
            return (self._action_head.distance(means) <= FORMAT_1_DISTANCE).tolist()
        familiarity = Familiarity(*self._tensors_of(Familiarity))
        return familiarity.is_familiar(means, list(self.adverb_model.streams.values())).tolist()

    def withheld(self, frame_rate: float | None) -> list[bool]:
        """Whether each pair must get no answer on video of this many frames a second."""
        return [False] * len(self.description.pairs)

    def margins(self, clips: Sequence[Tensor], actions: Tensor) -> Tensor:
        """N x K x P: the score of each pair's first adverb minus that of its second."""
        scores = self.adverb_model.score_clips(clips, actions)
        margins = self.adverb_model.vocabulary.margins(scores)
        if self.directions is None:
            return margins
        shares = self.directions.shares(clip_means(clips))[:, None]
        # Where labels back an answer, it was calibrated without these shares.
        has_labels = torch.from_numpy(self.description.has_labels)[actions]
        return margins.where(has_labels, margins * shares)

    def log_odds(self, clips: Sequence[Tensor], actions: Tensor) -> Tensor:
        """N x K x P calibrated log odds of each pair's first adverb, for N x K actions."""
        margins = self.margins(clips, actions)
        return calibrated(margins, self.description.slopes, self.description.trusts)

    def nearest_composition(self, name: str) -> tuple[str, str]:
        """The labelled action and adverb that are nearest to an action's name (section 5.5)."""
        from pipeline.features.text import known_vectors  # Few predictions need its imports.

        vocabulary = self.adverb_model.vocabulary
        vector = torch.from_numpy(self.terms.vector(name))
        labels = [
            (action, adverb)
            for action, counts in self.description.labels.items()
            for adverb in counts
        ]
        actions = [vocabulary.actions.index(action) for action, _ in labels]
        adverbs = [vocabulary.adverbs.index(adverb) for _, adverb in labels]
        distances = self.adverb_model.composition_distances(vector)
        if distances is not None:
            return labels[int(distances[actions, adverbs].argmin())]
        # Without an embedding, the text encoder chooses the action first and then its phrase.
        by_action = torch.cosine_similarity(vector[None], self._heads["action_words"])[actions]
        action, _ = labels[int(by_action.argmax())]
        phrases = {f"{action} {adverb}": adverb for adverb in self.description.labels[action]}
        cosines = dict.fromkeys(phrases, -1.0)  # GloVe has no vector for some phrases.
        for phrase, other in known_vectors(list(phrases), self.description.encoder).items():
            cosines[phrase] = float(torch.cosine_similarity(vector, torch.from_numpy(other), dim=0))
        return action, phrases[max(cosines, key=cosines.__getitem__)]
