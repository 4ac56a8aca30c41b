"""A baseline that reads no labels: the fixed rules of docs/reference/pretrained.md."""

from torch import Tensor

from pipeline.learning.data.clips import Rows
from pipeline.learning.methods.base import ProbeMethod, Setup
from pipeline.learning.models.probe import Probe

NO_RULE = "no pair of its adverbs has a rule for these streams"


class Pretrained(ProbeMethod):
    title = "Pretrained, no labels"
    model_class = Probe
    reads_rules = True
    model: Probe

    @classmethod
    def build_model(cls, setup: Setup) -> Probe:
        assert setup.rules is not None
        model = Probe(setup.vocabulary, setup.streams, has_rules=True)
        model.rules = setup.rules.clone()
        return model

    def fit(self, means: Tensor, labelled: Rows, action_only: Rows) -> None:
        assert self.model.rules is not None
        pairs = zip(self.model.vocabulary.pairs, self.model.rules, strict=True)
        if ties := ["/".join(pair) for pair, weights in pairs if not weights.any()]:
            self.note = f"These pairs have no rule, so they count as ties: {', '.join(ties)}."
