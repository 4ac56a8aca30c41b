"""A saved model with its weights and streams loaded. Sizes as in scorer.py, with A actions."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from pipeline.errors import UserError
from pipeline.features.shards import refuse_other_features
from pipeline.files import file_sha256
from pipeline.inference.action_head import ActionHead
from pipeline.inference.description import DESCRIPTION_FILE, HEADS_FILE, Description
from pipeline.inference.scorer import Scorer, means_of
from pipeline.inference.terms import Terms
from pipeline.learning.checkpoints import MODEL_FILE, load_model
from pipeline.learning.embedding import ActionModifiers
from pipeline.learning.inputs import fit_action_vectors

if TYPE_CHECKING:
    from pipeline.features.views import View

STRANGE_DISTANCE = 1.25  # Times that of the furthest training clip.


class SavedModel:
    def __init__(self, folder: Path) -> None:
        self.folder, self.description = folder, Description.read(folder)
        for name in (MODEL_FILE, HEADS_FILE):
            path = folder / name
            if not path.is_file() or file_sha256(path) != self.description.sha256.get(name):
                raise UserError(f"{path} is missing, damaged or another model's. Copy it again.")
        self.terms, self.scorer = (
            Terms(self.description, folder),
            Scorer(load_model(folder / MODEL_FILE)),
        )
        self._heads = load_file(folder / HEADS_FILE)
        self._action_head = ActionHead(
            *(self._heads[key] for key in ("mean", "scale", "weight", "bias"))
        )

    def check_stream(self, name: str, identity: dict[str, Any]) -> None:
        holder = f"{self.folder} was trained on {name}"
        refuse_other_features(holder, self.description.identities[name], identity)

    @cached_property
    def views(self) -> dict[str, "View"]:
        """The streams, in the model's order and exactly as in training."""
        from pipeline.features.streams import open_streams
        from pipeline.features.streams.imported import Imported
        from pipeline.features.views import View

        views = {}
        source = str(self.folder / DESCRIPTION_FILE)
        for name, stream in open_streams(self.description.streams, source).items():
            if isinstance(stream, Imported):
                raise UserError(
                    f"{self.folder} was trained on imported {name} features, which it cannot "
                    "extract from a video. It can still search the study's own clips."
                )
            views[name] = View(stream)
            self.check_stream(name, views[name].identity)
        return views

    def joined(self, features: dict[str, Any]) -> Tensor:
        """Seconds x channels, from each stream's rows."""
        return torch.from_numpy(np.hstack([features[name] for name in self.description.streams]))

    def action_chances(self, clips: Sequence[Tensor]) -> Tensor:
        """N x A"""
        return self._action_head.logits(means_of(clips)).softmax(dim=1)

    def is_strange(self, seconds: Tensor) -> bool:
        return bool(self._action_head.distance(means_of([seconds])) > STRANGE_DISTANCE)

    def log_odds(self, clips: Sequence[Tensor], actions: Tensor) -> Tensor:
        """N x K x P, of each pair's first adverb."""
        leads = self.scorer.leads(self.scorer.scores(clips, actions))
        return leads * torch.tensor(self.description.slopes)

    def nearest_composition(self, name: str) -> tuple[str, str]:
        """Section 5.5: the labelled action and adverb that lie nearest to an action's name."""
        model, vector = self.scorer.model, torch.from_numpy(self.terms.vector(name))[None]
        labels = [(a, m) for a, counts in self.description.labels.items() for m in counts]
        if isinstance(model, ActionModifiers):
            table, words = model.text_for_scoring().table, model.vocabulary
            known = torch.stack(
                [table[words.actions.index(a), words.adverbs.index(m)] for a, m in labels]
            )
            vector = fit_action_vectors(vector, model.settings.width, model.layout.standardise)
            return labels[int(torch.cdist(vector, known).argmin())]
        # A probe has no embedding, so the text encoder's has to serve: an action, then its phrase.
        actions = [self.description.actions.index(action) for action, _ in labels]
        by_action = torch.cosine_similarity(vector, self._heads["action_words"])[actions]
        by_phrase = torch.cosine_similarity(vector, self._heads["phrases"])
        return labels[int(by_phrase.masked_fill(by_action < by_action.max(), -2).argmax())]
