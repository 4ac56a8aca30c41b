"""The model, losses, pseudo-labels and thresholds against what the authors' code computes."""

import numpy as np
import pytest
import torch

from pipeline.errors import UserError
from pipeline.learning.authors_checkpoint import load_authors_model
from pipeline.learning.data.clips import Clips, Rows
from pipeline.learning.data.vocabulary import Vocabulary
from pipeline.learning.methods import supervised
from pipeline.learning.methods.base import SharedSettings
from pipeline.learning.methods.pseudo_adverbs import PseudoAdverbs
from pipeline.learning.methods.supervised import Supervised
from pipeline.learning.pseudo_labels import confidence, pseudo_label_losses

SETTINGS = SharedSettings(
    margin=0.5,
    ranks="mean",
    k=2,
    tau=0.6,
    smoothing=0.1,
    selection="max_difference",
    thresholding="adaptive",
)


@pytest.fixture
def expected(real_data, monkeypatch):
    arrays = dict(np.load(real_data / "expected/pseudo_adverbs.npz"))
    monkeypatch.setattr(
        supervised, "draw_other_actions", lambda *_: torch.tensor(arrays["negative_action"])
    )
    return arrays


@pytest.fixture
def model(real_data, expected):
    path = real_data / "published/action-modifiers/models/full_model.ckpt"
    adverbs = expected["adverbs"].tolist()
    vocabulary = Vocabulary(
        expected["actions"].tolist(), adverbs, [adverbs[n ^ 1] for n in range(6)]
    )
    model = load_authors_model(path, vocabulary, {"rgb": 1024, "flow": 1024})
    return model.requires_grad_(False)


@pytest.fixture
def batch(model, expected):
    seconds = model.layout(torch.tensor(expected["features"]).float().flatten(0, 1))
    clip = torch.arange(32)
    rows = Rows(clip, torch.tensor(expected["action"]), torch.tensor(expected["adverb"]))
    return Clips(seconds, 8 * clip, torch.tensor(expected["lengths"])).batch(rows)


def assert_matches(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-4)


def test_a_checkpoint_of_another_task_is_refused(real_data, model):
    path = real_data / "published/action-modifiers/models/full_model.ckpt"
    with pytest.raises(UserError, match=r"\(72, 6, 2048\), and the task has \(72, 6, 1024\)"):
        load_authors_model(path, model.vocabulary, {"rgb": 1024})


def test_the_embedding(model, batch, expected):
    weights = model.attention(batch).split(expected["lengths"].tolist())
    assert_matches(torch.nn.utils.rnn.pad_sequence(weights, True).mT, expected["attention"])
    video = model.embed(batch)
    assert_matches(video, expected["video_embedding"])
    assert_matches(model.text_for_step().distance_to_all(video, batch.action), expected["distance"])


def test_the_supervised_losses(model, batch, expected):
    method, text = Supervised(model, SETTINGS), model.text_for_step()
    triplets = method.triplets(model.embed(batch), text, batch.action, batch.adverb[:, None])
    assert_matches(triplets.action.mean(), expected["action_loss"])
    assert_matches(triplets.adverb.mean(), expected["adverb_loss"])
    assert_matches(
        method.labelled_loss(batch, text), expected["action_loss"] + expected["adverb_loss"]
    )


def test_the_pseudo_labels(model, batch, expected):
    video, text = model.embed(batch), model.text_for_step()
    confidences, adverb = confidence(text.distance_to_all(video, batch.action), model.antonym).topk(
        2
    )
    assert_matches(adverb, expected["pseudo_adverbs"])
    assert_matches(confidences, expected["confidence"])
    triplets = Supervised(model, SETTINGS).triplets(video, text, batch.action, adverb)
    action_loss, adverb_loss = pseudo_label_losses(triplets, torch.tensor(expected["accepted"]))
    assert_matches(action_loss.mean(), expected["pseudo_action_loss"])
    assert_matches(adverb_loss.mean(), expected["pseudo_adverb_loss"])


def test_an_epoch_of_the_method(model, batch, expected):
    method = PseudoAdverbs(model, SETTINGS)
    method.start_epoch(0)
    loss = method.action_only_loss(lambda _: batch, model.text_for_step())
    assert_matches(loss, expected["pseudo_action_loss"] + expected["pseudo_adverb_loss"])
    accepted = expected["pseudo_adverbs"][expected["accepted"]]
    assert_matches(method.tally.accepted, np.bincount(accepted, minlength=6))
    method.start_epoch(1)
    assert_matches(method.thresholds, expected["next_thresholds"])
