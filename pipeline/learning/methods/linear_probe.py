"""A baseline with no embedding: class-balanced logistic regression for each antonym pair."""

from typing import ClassVar

import torch
from torch import Tensor

from pipeline.config.params import ProbeSettings
from pipeline.learning.data.clips import Rows
from pipeline.learning.data.vocabulary import Vocabulary
from pipeline.learning.models.inputs import StreamLayout
from pipeline.learning.models.probe import Probe, balanced


class LinearProbe:
    """It sees a clip's mean features and not its action, and nothing in it is random."""

    title: ClassVar[str] = "Linear probe"
    uses_action_only: ClassVar[bool] = False
    views: ClassVar[tuple[str, ...]] = ()
    reads: ClassVar[tuple[str, ...]] = ()
    section: ClassVar[str] = "linear_probe"

    def __init__(self, vocabulary: Vocabulary, streams: dict[str, int], own: ProbeSettings) -> None:
        self.model, self.own = Probe(vocabulary, streams), own

    def fit(self, means: Tensor, rows: dict[str, Rows]) -> None:
        """`means` is clips x channels."""
        model, labelled = self.model, rows["labelled"]
        layout = StreamLayout(model.widths, heads=1, standardise=True)
        layout.measure([means[labelled.clip]])
        model.usual += layout.mean
        model.scale = layout.scale
        inputs = model.inputs(means[labelled.clip], labelled.action)
        signs, variance = model.signs(labelled.adverb), torch.tensor(float(self.own.prior_variance))
        model.solve(inputs, signs, balanced(signs), variance)
