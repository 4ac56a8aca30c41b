"""What the trainer asks of a method. As it stands, this is supervised Action Modifiers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from pipeline.learning.embedding import ActionModifiers, Batch, Compositions
from pipeline.learning.losses import Triplets, draw_other_actions, triplet_losses
from pipeline.learning.pseudo_labels import Tally
from pipeline.params import Selection, Thresholding

# One draw of action-only rows, as they are (None) or in the named view.
ActionOnly = Callable[[str | None], Batch]


@dataclass(frozen=True)
class MethodSettings:
    """The defaults give plain pseudo-labelling: the one closest adverb, always trusted."""

    margin: float
    delay_epochs: int = 0
    tau: float = 0.0
    smoothing: float = 0.0
    k: int = 1
    selection: Selection = "closest"
    thresholding: Thresholding = "none"
    ranks: str = "mean"


class Method:
    title: ClassVar[str] = "Supervised only"
    uses_action_only: ClassVar[bool] = False
    views: ClassVar[tuple[str, ...]] = ()
    # A method is given these settings alone, so that no other can sway it or make it run again.
    # Those that read `smoothing` train in a stage of their own, which is all that `lambda` reruns.
    reads: ClassVar[tuple[str, ...]] = ()

    def __init__(self, model: ActionModifiers, settings: MethodSettings) -> None:
        self.model, self.settings = model, settings
        self.note: str | None = None  # Anything the user should know about this run.
        self.tally: Tally | None = None  # The pseudo-labels of the latest epoch,
        self.thresholds: Tensor | None = None  # and what they had to pass.

    def start_epoch(self, epoch: int) -> bool:
        """Returns whether this epoch of the phase uses action-only rows."""
        return self.uses_action_only and epoch >= self.settings.delay_epochs

    def labelled_loss(self, batch: Batch, text: Compositions) -> Tensor:
        video = self.model.embed(batch, dropout=True)
        triplets = self.triplets(video, text, batch.action, batch.adverb[:, None])
        return triplets.action.mean() + triplets.adverb.mean()

    def action_only_loss(self, rows: ActionOnly, text: Compositions) -> Tensor:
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
