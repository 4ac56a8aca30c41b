"""The no-label rules, in the place of a saved model. Sizes: N clips."""

import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from pipeline.errors import UserError
from pipeline.features.rules.linear import Rule, read_rules, rule_matrix
from pipeline.features.streams.quality import SLOWEST_TRUSTED_RATE
from pipeline.inference.directions import Directions
from pipeline.inference.pretrained import PretrainedTerms
from pipeline.inference.saved import SavedModel
from pipeline.learning.data.vocabulary import Vocabulary
from pipeline.learning.models.descriptions import PRETRAINED, SavedDescription
from pipeline.learning.models.probe import Probe
from pipeline.storage import assets

if TYPE_CHECKING:
    from pipeline.features.views import View


class PretrainedModel(SavedModel):
    """Nothing is downloaded or loaded until it is needed, so that bad input is refused first."""

    def __init__(self, description: SavedDescription, features: Path | None = None) -> None:
        """With a study's folder of `features`, it reads the rules there and needs no model."""
        self.folder = Path(PRETRAINED)
        self.description = description
        self.terms = PretrainedTerms(description, self.folder)
        self._features = features

    @cached_property
    def views(self) -> dict[str, "View"]:
        # These are slow to import, and searching a study's own clips does not need them.
        from pipeline.features.streams import open_streams
        from pipeline.features.streams.base import Stream
        from pipeline.features.views import View

        self._download()
        views = {}
        for name, stream in open_streams(self.description.streams, "no-label rules").items():
            assert isinstance(stream, Stream)
            if not self.description.identities[name].items() <= stream.identity.items():
                raise UserError(
                    f"The {name} stream is not the one that the no-label rules were measured on. "
                    "Delete its model from the Hugging Face cache, or install this release again."
                )
            views[name] = View(stream)
        return views

    def _download(self) -> None:
        models = [s["model"] for s in self.description.streams.values() if "model" in s]
        if missing := [m for m in models if m in assets.GIGABYTES and not assets.is_cached(m)]:
            listed = " and ".join(f"{m} ({assets.GIGABYTES[m]:.1f} GB)" for m in missing)
            print(f"Downloading {listed} from huggingface.co. This is done once.", file=sys.stderr)
        for model in missing:
            try:
                assets.hub_model(model, PRETRAINED)
            except UserError as error:
                raise UserError(
                    f"Cannot download {model} from huggingface.co. Check the connection, or copy "
                    "the Hugging Face cache from a machine on which this command has run."
                ) from error

    @cached_property
    def _rules(self) -> list[Rule]:
        if self._features:
            return read_rules(self._features)
        from pipeline.features.rules.weights import rules_for

        return rules_for({name: view.stream for name, view in self.views.items()})

    @cached_property
    def adverb_model(self) -> Probe:  # type: ignore[override]
        description = self.description
        rules = self._rules
        sizes = {name: len(weights) for rule in rules for name, weights in rule.weights.items()}
        widths = {name: sizes[name] for name in description.streams}
        adverbs = [adverb for pair in description.pairs for adverb in pair]
        antonyms = [adverb for pair in description.pairs for adverb in reversed(pair)]
        model = Probe(Vocabulary(description.actions, adverbs, antonyms), widths, has_rules=True)
        model.rules = torch.from_numpy(rule_matrix(description.pairs, rules, widths))
        return model

    @cached_property
    def directions(self) -> Directions:
        return Directions.of(self.description.pairs, self._rules, self.adverb_model.streams)

    def withheld(self, frame_rate: float | None) -> list[bool]:
        """With too few frames, a rule that looks at motion is no better than chance."""
        if frame_rate is None or frame_rate >= SLOWEST_TRUSTED_RATE:
            return super().withheld(frame_rate)
        model = self.adverb_model
        assert model.rules is not None
        identities = self.description.identities
        by_stream = zip(model.streams, model.rules[:, :-1].split(model.widths, 1), strict=True)
        reads_motion = torch.zeros(len(model.rules), dtype=torch.bool)
        for name, weights in by_stream:
            if identities[name]["network"] != "image_model":
                reads_motion |= weights.any(dim=1)
        return reads_motion.tolist()

    def action_probabilities(self, clips: Sequence[Tensor]) -> Tensor:
        """N x 1, since one stand-in serves for every action."""
        return torch.ones(len(clips), 1)

    def are_familiar(self, clips: Sequence[Tensor]) -> list[bool]:
        """There are no training clips to compare with."""
        return [True] * len(clips)
