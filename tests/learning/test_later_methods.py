"""ReGaDa and Action Changes against their formulas, written the long way."""

from itertools import product

import pytest
import torch
from torch.nn import functional

from pipeline.config.params import Model, OwnSchedule, ReGaDaSettings
from pipeline.errors import UserError
from pipeline.learning.data.clips import Clips, Rows
from pipeline.learning.data.words import Words
from pipeline.learning.methods import METHODS, action_changes
from pipeline.learning.methods.base import Setup, SharedSettings
from pipeline.learning.models.embedding import ActionModifiers
from tests.learning.test_losses import ACTIONS, ADVERBS, VOCABULARY

ROWS = Rows(torch.arange(4), torch.tensor(ACTIONS), torch.tensor(ADVERBS))
PAIRS = list(product(range(2), range(4)))  # Action, adverb.
TEXTS = [*VOCABULARY.actions, *VOCABULARY.adverbs]
TEXTS += map(" ".join, product(VOCABULARY.actions, VOCABULARY.adverbs))


def started(name, settings, texts=TEXTS):
    torch.manual_seed(0)
    words = Words({text: torch.randn(5).numpy() for text in texts})
    warm = ActionModifiers(VOCABULARY, {"s": 6}, Model(width=4, heads=2, dropout=0, inputs="raw"))
    declared = words.only(METHODS[name].texts(VOCABULARY, ROWS))
    setup = Setup(VOCABULARY, warm.streams, declared, ROWS, SharedSettings(0), settings, warm)
    method = METHODS[name].create(setup)
    for parameter in method.model.requires_grad_(False).parameters():
        parameter.add_(0.3 * torch.randn_like(parameter))  # Ones and zeros would hide a mistake.
    clips = Clips(torch.randn(12, 2, 3), 3 * torch.arange(4), torch.full([4], 3))
    return method, clips.batch(ROWS), words


@pytest.mark.parametrize(("gate_layers", "residual_layers"), [(2, 2), (4, 1)])
def test_regada(gate_layers, residual_layers):
    layers = {"gate_layers": gate_layers, "residual_layers": residual_layers}
    settings = ReGaDaSettings(
        width=8, video_dropout=0, text_dropout=0, regression_weight=1.5, **layers
    )
    method, batch, words = started("regada", settings)
    model = method.model
    actions = model.project_action(words([VOCABULARY.actions[a] for a, _ in PAIRS]))
    adverbs = model.project_adverb(words([VOCABULARY.adverbs[m] for _, m in PAIRS]))
    joined = torch.cat([adverbs, actions], dim=1)
    normal = (joined - joined.mean(0)) / (joined.var(0, correction=0) + 1e-5).sqrt()

    def through(branch, layers):
        hidden = normal * branch.scale + branch.shift
        for layer in range(layers - 1):
            hidden = functional.leaky_relu(branch.hidden[layer](hidden), 0.2)
        return branch.last(hidden)

    gated = through(model.gate, gate_layers).sigmoid() * adverbs
    composed = model.mix[0] * gated + model.mix[1] * through(model.residual, residual_layers)
    text = dict(zip(PAIRS, composed, strict=True))
    videos = model.video_layers[1](model.video_layers[0](model.embed(batch)))
    losses = []
    scores = []
    for video, a, m in zip(videos, ACTIONS, ADVERBS, strict=True):
        d = {pair: torch.dist(video, vector) for pair, vector in text.items()}
        triplets = (d[a, m] - d[1 - a, m] + 1).relu() + 2 * (d[a, m] - d[a, m ^ 1] + 1).relu()
        losses.append(triplets + 1.5 * d[a, m] ** 2 / 8)
        scores.append([torch.cosine_similarity(video, text[a, n], dim=0) for n in range(4)])
    torch.testing.assert_close(method.labelled_loss(batch, None), sum(losses) / 4)
    torch.testing.assert_close(model.scores(batch, model.text_for_scoring()), torch.tensor(scores))


def test_action_changes(monkeypatch):
    monkeypatch.setattr(action_changes, "DROPOUT", 0)
    classifier, batch, _ = started("action_changes_cls", OwnSchedule(width=8))
    chances = classifier.model.scores(batch, None).softmax(dim=1)[range(4), ADVERBS]
    torch.testing.assert_close(classifier.labelled_loss(batch, None), -chances.log().mean())
    assert "action_vectors" in dict(classifier.model.named_parameters())

    regressor, batch, words = started("action_changes_reg", OwnSchedule(width=8))
    targets = torch.zeros(4, 4)
    for target, a, m in zip(targets, ACTIONS, ADVERBS, strict=True):
        action = VOCABULARY.actions[a]
        adverb = VOCABULARY.adverbs[m]
        antonym = VOCABULARY.antonyms[m]
        done, undone, *alone = words([f"{action} {adverb}", f"{action} {antonym}", action, adverb])
        target[m] = torch.dist(done, undone) * torch.cosine_similarity(*alone, dim=0).abs()
        target[m ^ 1] = -target[m]
    errors = regressor.model.scores(batch, None) - targets
    torch.testing.assert_close(regressor.labelled_loss(batch, None), errors.square().mean())


def test_a_word_with_no_vector_and_a_width_that_heads_do_not_divide_are_named():
    with pytest.raises(UserError, match="no vector for 'off'"):
        started("regada", ReGaDaSettings(width=8), [text for text in TEXTS if text != "off"])
    with pytest.raises(UserError, match=r"width \(7\) should be a multiple of heads"):
        started("action_changes_cls", OwnSchedule(width=7))
