"""Supervised Action Modifiers (Doughty et al., 2020). The paper's other methods build on it."""

from typing import ClassVar

from torch import Tensor

from pipeline.learning.data.batch import Batch
from pipeline.learning.losses import Triplets, draw_other_actions, triplet_losses
from pipeline.learning.methods.base import NetworkMethod, Setup
from pipeline.learning.models.embedding import ActionModifiers, Compositions


class Supervised(NetworkMethod):
    title: ClassVar[str] = "Supervised only"
    model_class = ActionModifiers
    model: ActionModifiers

    @classmethod
    def build_model(cls, setup: Setup) -> ActionModifiers:
        """Continues from the warm-up. Any weights that a subclass's model adds start fresh."""
        assert setup.warm_up
        model = cls.model_class(setup.vocabulary, setup.streams, setup.warm_up.settings)
        model.load_state_dict(setup.warm_up.state_dict(), strict=False)
        return model

    def labelled_loss(self, batch: Batch, text: Compositions) -> Tensor:
        video = self.model.embed(batch, dropout=True)
        triplets = self.triplets(video, text, batch.action, batch.adverb[:, None])
        return triplets.action.mean() + triplets.adverb.mean()

    def triplets(
        self, video: Tensor, text: Compositions, action: Tensor, adverb: Tensor
    ) -> Triplets:
        return triplet_losses(
            video,
            text,
            action=action,
            other_action=draw_other_actions(action, len(text.table)),
            adverb=adverb,
            antonym=self.model.antonym[adverb],
            margin=self.shared.margin,
        )
