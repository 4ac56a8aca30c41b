"""What the trainer asks of a method. As it stands, this is supervised Action Modifiers."""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from pipeline.learning.embedding import ActionModifiers, Batch, Compositions
from pipeline.learning.losses import Triplets, draw_other_actions, triplet_losses
from pipeline.learning.pseudo_labels import Tally


@dataclass(frozen=True)
class MethodSettings:
    """What a stage does not read stays None, so it cannot sway a run or the key of its cache."""

    margin: float
    ranks: str | None = None
    k: int | None = None
    tau: float | None = None
    smoothing: float | None = None


class Method:
    title: ClassVar[str] = "Supervised only"
    # Methods that read `lambda` train in a stage of their own, so that it reruns no others.
    is_adaptive: ClassVar[bool] = False

    def __init__(self, model: ActionModifiers, settings: MethodSettings) -> None:
        self.model, self.settings = model, settings
        self.note: str | None = None  # Anything the user should know about this run.
        self.tally: Tally | None = None  # The pseudo-labels of the latest epoch,
        self.thresholds: Tensor | None = None  # and what they had to pass.

    def start_epoch(self, epoch: int) -> bool:
        """Returns whether this epoch of the phase uses action-only rows."""
        return False

    def labelled_loss(self, batch: Batch, text: Compositions) -> Tensor:
        video = self.model.embed(batch, dropout=True)
        triplets = self.triplets(video, text, batch.action, batch.adverb[:, None])
        return triplets.action.mean() + triplets.adverb.mean()

    def action_only_loss(self, batch: Batch, text: Compositions) -> Tensor:
        raise NotImplementedError(f"{self.title} does not use action-only rows")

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
            margin=self.settings.margin,
        )
