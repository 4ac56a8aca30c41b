"""The training benchmark is fair only if its baseline computes what the library computes."""

import pytest
import torch
from torch.nn import functional

from benchmarks import plain_training
from benchmarks.plain_training import PlainTraining
from pipeline.config.params import Model
from pipeline.learning.data.clips import Clips, Rows
from pipeline.learning.data.vocabulary import Vocabulary
from pipeline.learning.methods import METHODS
from pipeline.learning.methods.base import SharedSettings
from pipeline.learning.models.embedding import ActionModifiers
from pipeline.learning.trainer import score_adverbs

VOCABULARY = Vocabulary(list("abcde"), ["in", "out", "on", "off"], ["out", "in", "off", "on"])
SETTINGS = SharedSettings(
    margin=1, tau=0.8, smoothing=0.1, k=2, selection="max_difference", thresholding="adaptive"
)


@pytest.fixture
def case(monkeypatch):
    """Clips of different lengths, several chunks of rows, and one action that no row has."""
    monkeypatch.setattr(plain_training, "CLIPS_PER_CHUNK", 7)
    torch.manual_seed(0)
    settings = Model(width=12, heads=4, dropout=0.3, inputs="raw")
    model = ActionModifiers(VOCABULARY, {"s": 10}, settings)
    model.action_vectors.normal_()
    model.modifiers.data.normal_()
    lengths = torch.tensor([3, 1, 9, 4])
    clips = Clips.end_to_end(model.layout(torch.randn(int(lengths.sum()), 10)), lengths)
    return model, clips, Rows(*torch.randint(4, (3, 40)))


def scale_instead_of_dropout(values, p, training, inplace=False):
    """The two sides lay out their masks differently, so random masks would not match."""
    scale = 1 + p if training else 1
    return values.mul_(scale) if inplace else values * scale


def gradients_of(model, losses):
    model.zero_grad()
    sum(losses).backward()
    return {name: parameter.grad for name, parameter in model.named_parameters()}


def test_a_step_has_the_librarys_losses_and_gradients(case, monkeypatch):
    monkeypatch.setattr(functional, "dropout", scale_instead_of_dropout)
    model, clips, rows = case
    method = METHODS["pseudo_adverbs"](model, SETTINGS)
    method.start_epoch(0)
    torch.manual_seed(1)  # Both sides must draw the same negative actions.
    text = model.text_for_step()
    expected = (
        method.labelled_loss(clips.batch(rows[:10]), text),
        method.action_only_loss(lambda _: clips.batch(rows), text),
    )
    assert 0 < method.tally.accepted.sum() < method.tally.proposed.sum()

    plain = PlainTraining(model, clips, SETTINGS)
    torch.manual_seed(1)
    losses = plain.losses(rows[:10], rows)
    torch.testing.assert_close(losses, expected)
    torch.testing.assert_close(gradients_of(model, losses), gradients_of(model, expected))
    torch.testing.assert_close(plain.confidence, method.tally.confidence)


def test_scoring_gives_the_librarys_scores(case):
    model, clips, rows = case
    scores = PlainTraining(model, clips, SETTINGS).scores(rows)
    torch.testing.assert_close(scores, score_adverbs(model, clips, rows))
