import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config.params import MannerProbeSettings
from pipeline.learning.data.clips import Rows
from pipeline.learning.methods.base import Setup, SharedSettings
from pipeline.learning.methods.manner_probe import MannerProbe, most_confident, separation
from pipeline.learning.models.probe import balanced
from tests.learning.test_losses import VOCABULARY

CLIP = torch.arange(1000)


def fitted(features, action, adverb, labelled, **settings):
    """Rows from 500 on are for testing. Returns the probe, and its accuracy over adverbs."""
    rows = Rows(CLIP, action, adverb.where(labelled > CLIP, -1))
    streams = {"s": features.shape[1]}
    settings = MannerProbeSettings(**settings)
    probe = MannerProbe.create(Setup(VOCABULARY, streams, None, rows, SharedSettings(0), settings))
    probe.fit(features, rows[:labelled], rows[labelled:500])
    scores = probe.model.scores(features[500:], action[500:])
    assert not scores[:, 2:].any()  # A pair with no labels is a tie.
    right = (scores[:, :2].argmax(dim=1) == adverb[500:]).float()
    return probe, float(sum(right[adverb[500:] == m].mean() for m in (0, 1)) / 2)


def test_it_finds_one_channel_among_hundreds_for_a_rare_adverb():
    torch.manual_seed(0)
    adverb, features = (CLIP % 5 == 0).long(), torch.randn(1000, 400)
    features[:, 7] += 4 * adverb
    probe, accuracy = fitted(features, CLIP % 2, adverb, 40)
    assert probe.model.weights[0].abs().argmax() == 7
    assert accuracy > 0.9 > fitted(features, CLIP % 2, adverb, 40, sharpness=0)[1] + 0.1


def test_it_knows_the_common_manner_of_each_action():
    torch.manual_seed(0)
    action, features = CLIP % 2, torch.randn(1000, 50)
    adverb = action ^ (torch.rand(1000) < 0.15)
    assert fitted(features, action, adverb, 200)[1] > 0.8
    assert fitted(features, action, adverb, 200, action_stream=False)[1] < 0.6


def test_separation_by_hand():
    inputs, signs = torch.tensor([[1.0], [3], [-2], [9]]), torch.tensor([[1.0], [1], [-1], [0]])
    assert balanced(signs).flatten().tolist() == [0.75, 0.75, 1.5, 0]
    # The means are 2 and -2, and the variances 1 and 0, over three rows and four of the prior.
    assert separation(inputs, signs, balanced(signs)).item() == pytest.approx(4 / (5.5 / 7))


@given(st.integers(0, 999), st.floats(0, 1))
def test_each_adverb_gets_its_share_of_its_most_confident_guesses(seed, share):
    torch.manual_seed(seed)
    logits, unlabelled = torch.randn(30, 2) + 1, torch.rand(30, 2) < 0.7
    signs = most_confident(logits, unlabelled, share)
    for pair in range(2):
        for sign in (1, -1):
            margins = sign * logits[:, pair]
            guesses = margins[unlabelled[:, pair] & (margins > 0)].sort(descending=True).values
            chosen = margins[signs[:, pair] == sign].sort(descending=True).values
            assert torch.equal(chosen, guesses[: int(torch.tensor(len(guesses)) * share)])
