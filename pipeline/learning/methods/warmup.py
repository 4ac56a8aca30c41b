"""The first phase of training. It learns actions only, and every adverb stays the identity."""

from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from pipeline.config.params import Model, Warmup
from pipeline.learning.data.batch import Batch
from pipeline.learning.data.clips import Rows
from pipeline.learning.data.vocabulary import Vocabulary
from pipeline.learning.methods.base import ActionOnly, ScoreRows, Setup
from pipeline.learning.methods.supervised import Supervised
from pipeline.learning.models.embedding import ActionModifiers, Compositions
from pipeline.learning.models.inputs import fit_action_vectors
from pipeline.learning.trainer import Training


class WarmUpSettings(Warmup):
    model: Model


class WarmUp(Supervised):
    title = "Warm-up"
    settings_class = WarmUpSettings
    needs_warm_up = False

    @classmethod
    def texts(cls, vocabulary: Vocabulary, labelled: Rows) -> list[str]:
        return vocabulary.actions

    @classmethod
    def build_model(cls, setup: Setup) -> ActionModifiers:
        model = ActionModifiers(setup.vocabulary, setup.streams, setup.settings.model)
        model.action_vectors = fit_action_vectors(
            setup.words(setup.vocabulary.actions), model.settings.width, model.layout.standardise
        )
        model.modifiers.requires_grad_(False)
        return model

    def train(self, training: Training, out: Path) -> ScoreRows:
        model = self.model
        if model.layout.standardise:
            clips = training.rows["labelled"].clip.unique()
            model.layout.measure(training.features.seconds(tuple(model.streams), clips=clips))
        if len(model.vocabulary.actions) == 1:  # Only weight decay would move the weights.
            training = replace(training, schedule=replace(training.schedule, epochs=0))
        return super().train(training, out)

    def labelled_loss(self, batch: Batch, text: Compositions) -> Tensor:
        any_adverb = torch.zeros_like(batch.action)[:, None]  # All adverbs are still the same.
        video = self.model.embed(batch, dropout=True)
        return self.triplets(video, text, batch.action, any_adverb).action.mean()


class ActionOnlyWarmUp(WarmUp):
    """Also learns from the action-only rows."""

    needs_action_only = True

    def action_only_loss(self, batch_in: ActionOnly, text: Compositions) -> Tensor:
        return self.labelled_loss(batch_in(None), text)
