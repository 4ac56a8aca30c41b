import pytest
import torch

from pipeline.config.params import MannerProbeSettings
from pipeline.learning.data.clips import Rows
from pipeline.learning.methods.base import Setup, SharedSettings
from pipeline.learning.methods.manner_probe import MannerProbe, action_offsets, separation
from pipeline.learning.models.probe import Probe, balanced
from tests.learning.test_losses import VOCABULARY

CLIP = torch.arange(1000)


def fitted(features, action, adverb, labelled, rules=None, **settings):
    """Rows from 500 on are for testing. Returns the probe, and its accuracy over adverbs."""
    rows = Rows(CLIP, action, adverb.where(labelled > CLIP, -1))
    streams = {"s": features.shape[1]}
    settings = MannerProbeSettings(**settings)
    setup = Setup(VOCABULARY, streams, None, rows, SharedSettings(0), settings, rules=rules)
    probe = MannerProbe.create(setup)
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


def with_a_rule(sign):
    """Channel 3 shows the adverb, and the rule for the first pair reads it with this sign."""
    torch.manual_seed(0)
    adverb, features = CLIP % 2, 5 + torch.randn(1000, 200)
    features[:, 3] -= 3 * adverb
    rules = torch.zeros(len(VOCABULARY.pairs), 201)
    rules[0, 3], rules[0, -1] = 3 * sign, -3 * 3.5 * sign
    return features, CLIP // 2 % 2, adverb, rules


@pytest.mark.parametrize("labels", [1, 2, 4, 8, 16])
def test_the_first_labels_do_not_spoil_a_rule(labels):
    *data, rules = with_a_rule(1)
    features, _, adverb = data
    alone = float(((features[500:, 3] < 3.5) == adverb[500:]).float().mean())
    assert fitted(*data, labels, rules.clone())[1] > alone - 0.02 > 0.9
    if labels <= 4:
        assert fitted(*data, labels)[1] < 0.8


def test_a_few_labels_move_a_threshold_that_does_not_suit_the_footage():
    *data, rules = with_a_rule(1)
    rules[0, -1] -= 15  # Nearly every clip now gets the second adverb.
    assert fitted(*data, 1, rules)[1] < 0.55
    assert fitted(*data, 8, rules)[1] > 0.85


def test_labels_overrule_a_wrong_rule():
    *data, rules = with_a_rule(-1)
    given = rules.clone()
    assert fitted(*data, 60, rules)[1] > 0.85
    assert torch.equal(rules, given)  # Every fold starts from the same tensor.


def test_an_action_mean_is_subtracted_only_where_actions_differ():
    torch.manual_seed(0)
    action = CLIP[:120] % 40
    true_offsets = 10 * torch.randn(40)
    features = torch.randn(120, 3) * torch.tensor([1, 1, 0])
    features[:, 0] += true_offsets[action]
    offsets = action_offsets(features - features.mean(dim=0), action, actions=41)
    assert (offsets[:40, 0] - true_offsets + true_offsets.mean()).abs().max() < 2
    assert offsets[:, 1].std() < 0.25  # A plain mean of three rows would vary by 0.58.
    assert not offsets[:, 2].any()
    assert not offsets[40].any()


def test_each_pair_of_a_probe_is_solved_on_its_own_rows():
    """At the optimum, each weight equals its variance times the pull of its pair's rows."""
    torch.manual_seed(0)
    features, adverb = torch.randn(200, 6), torch.randint(4, (200,))
    features[:, 0] += adverb % 2
    action, signs = torch.zeros_like(adverb), VOCABULARY.signs(adverb)
    model = Probe(VOCABULARY, {"s": 6})
    model.solve(features, action, signs, variances=torch.tensor(0.5))
    inputs = model.inputs(features, action)
    pulls = balanced(signs) * signs * (-signs * (inputs @ model.weights.T)).sigmoid()
    torch.testing.assert_close(model.weights, 0.5 * pulls.T @ inputs, atol=0.01, rtol=0)
    assert (model.weights[:2, 0] < -0.5).all()
