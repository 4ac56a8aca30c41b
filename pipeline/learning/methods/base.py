"""What the trainer asks of a method."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeVar

import torch
from torch import Tensor

from pipeline.config.params import Model, Selection, Thresholding
from pipeline.config.sections import parse
from pipeline.learning.data.clips import Rows
from pipeline.learning.data.words import Words
from pipeline.learning.losses import Triplets, draw_other_actions, triplet_losses
from pipeline.learning.models.attention import Batch, VideoModel
from pipeline.learning.models.embedding import ActionModifiers, Compositions
from pipeline.learning.models.inputs import fit_action_vectors
from pipeline.learning.pseudo_labels import Tally

Network = TypeVar("Network", bound=VideoModel)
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


@dataclass(frozen=True)
class Start:
    """What a method may begin with."""

    warm: ActionModifiers  # The warm-up's model.
    words: Words
    labelled: Rows
    own: Any  # The method's section of `train`, if it has one.

    def fresh(self, kind: type[Network], **options: Any) -> Network:
        """An untrained model of the method's own width, which reads features as `warm` does."""
        warm, width = self.warm, self.own.width
        settings = parse(
            Model, warm.settings.model_dump() | {"width": width}, "the widths in train"
        )
        model = kind(warm.vocabulary, warm.streams, settings, **options)
        model.layout = warm.layout
        vectors = self.words(warm.vocabulary.actions)
        model.action_vectors.data = fit_action_vectors(vectors, width, warm.layout.standardise)
        return model


class Objective:
    """A model and its losses."""

    title: ClassVar[str]
    uses_action_only: ClassVar[bool] = False
    views: ClassVar[tuple[str, ...]] = ()
    # A method is given these settings alone, so that no other can sway it or make it run again.
    # Those that read `smoothing` train in a stage of their own, which is all that `lambda` reruns.
    reads: ClassVar[tuple[str, ...]] = ()
    section: ClassVar[str | None] = None  # Of `train`, if it has a schedule of its own.

    def __init__(self, model: VideoModel, settings: MethodSettings) -> None:
        self.model, self.settings = model, settings
        self.note: str | None = None  # Anything the user should know about this run.
        self.tally: Tally | None = None  # The pseudo-labels of the latest epoch,
        self.thresholds: Tensor | None = None  # and what they had to pass.

    @classmethod
    def starting(cls, start: Start, settings: MethodSettings) -> Self:
        return cls(start.warm, settings)

    def to(self, device: torch.device) -> Self:
        self.model.to(device)
        vars(self).update({k: v.to(device) for k, v in vars(self).items() if isinstance(v, Tensor)})
        return self

    def start_epoch(self, epoch: int) -> bool:
        """Returns whether this epoch of the phase uses action-only rows."""
        return self.uses_action_only and epoch >= self.settings.delay_epochs

    def labelled_loss(self, batch: Batch, text: Any) -> Tensor:
        raise NotImplementedError

    def action_only_loss(self, rows: ActionOnly, text: Any) -> Tensor:
        raise NotImplementedError(f"{self.title} does not use action-only rows")

    def state_dict(self) -> dict[str, Tensor]:
        """What it carries from one epoch to the next, apart from the model."""
        if self.tally is None or self.thresholds is None:
            return {}
        return {"tally": self.tally.sums, "thresholds": self.thresholds}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        if state:
            self.thresholds = state["thresholds"].to(self.model.antonym.device)
            self.tally = Tally(len(self.thresholds), self.thresholds.device)
            self.tally.sums.copy_(state["tally"])


class Method(Objective):
    """Supervised Action Modifiers, on which the paper's other methods build."""

    title: ClassVar[str] = "Supervised only"
    model: ActionModifiers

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
            margin=self.settings.margin,
        )
