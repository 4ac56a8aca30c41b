"""A saved model with its weights and streams loaded. Sizes as in scorer.py, with A actions."""

from collections.abc import Sequence
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from pipeline.errors import UserError
from pipeline.features.shards import refuse_other_features
from pipeline.inference.action_head import ActionHead
from pipeline.inference.calibration import calibrated
from pipeline.inference.description import DESCRIPTION_FILE, HEADS_FILE, Description
from pipeline.inference.familiarity import Familiarity
from pipeline.inference.scorer import Scorer, means_of
from pipeline.inference.terms import Terms
from pipeline.learning.models.checkpoints import MODEL_FILE, load_model
from pipeline.learning.models.embedding import ActionModifiers
from pipeline.learning.models.inputs import fit_action_vectors
from pipeline.storage.files import file_sha256

if TYPE_CHECKING:
    from pipeline.features.views import View

# A model of format 1 keeps no training clips, only how far the furthest is from their mean.
FORMAT_1_DISTANCE = 1.25
_CONTRAST = "blank or not"  # No stream can have this name.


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
            self.check_stream(name, views[name].identity_like(self.description.identities[name]))
        return views

    @cached_property
    def views_with_contrast(self) -> dict[str, "View"]:
        from pipeline.features.streams.contrast import Contrast
        from pipeline.features.views import beside

        return self.views | {_CONTRAST: beside(self.views, Contrast())}

    def joined(self, features: dict[str, Any]) -> Tensor:
        """Seconds x channels, from each stream's rows."""
        streams = [features[name] for name in self.description.streams]
        seconds = min(map(len, streams))  # Two ways of sampling may differ by one.
        return torch.from_numpy(np.hstack([rows[:seconds] for rows in streams]))

    def action_chances(self, clips: Sequence[Tensor]) -> Tensor:
        """N x A"""
        return self._action_head.logits(means_of(clips)).softmax(dim=1)

    def are_familiar(self, clips: Sequence[Tensor]) -> list[bool]:
        means = means_of(clips)
        if "known_clips" not in self._heads:
            return (self._action_head.distance(means) <= FORMAT_1_DISTANCE).tolist()
        familiarity = Familiarity(*(self._heads[field.name] for field in fields(Familiarity)))
        return familiarity.holds(means, list(self.scorer.model.streams.values())).tolist()

    def familiar_windows(self, features: dict[str, Any]) -> list[bool]:
        """For each window of a video, from the rows of `views_with_contrast`."""
        from pipeline.features.streams.contrast import BLANK_UP_TO

        seconds, contrast = self.joined(features), features[_CONTRAST]
        windows = self.description.windows(len(seconds))
        are_near = self.are_familiar([seconds[start:end] for start, end in windows])
        return [
            is_near and bool(contrast[start:end].max() > BLANK_UP_TO)
            for is_near, (start, end) in zip(are_near, windows, strict=True)
        ]

    def log_odds(self, clips: Sequence[Tensor], actions: Tensor) -> Tensor:
        """N x K x P, of each pair's first adverb."""
        leads = self.scorer.leads(self.scorer.scores(clips, actions))
        return calibrated(leads, self.description.slopes, self.description.trusts)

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
