"""The no-label baseline of a task, and saved models that start from its rules."""

import pytest
import torch

from pipeline.errors import UserError
from pipeline.features.rules.linear import Rule, write_rules
from pipeline.inference.saved import SavedModel
from pipeline.learning.methods import find_method
from pipeline.learning.models.descriptions import SavedDescription
from pipeline.storage.tables import records
from tests.learning.test_folds import TASK, accuracies, planted, predictions, save, train_stage
from tests.learning.test_learning import TRAIN
from tests.splits.test_folds import labels

PLAIN = TASK.model_copy(update={"folds": None})


def with_rule(folder, weight, **options):
    """The first channel of `motion` is high for "quickly"."""
    rule = Rule([["slowly"], ["fast", "quickly"]], {"motion": [-weight] + [0] * 7}, 0)
    write_rules([rule] if weight else [], folder)
    return planted(folder, [0] * 3, 3, **options)


def baseline(runs):
    (run,) = records(runs[runs["method"] == "pretrained"])
    return run


@pytest.mark.parametrize("task", [PLAIN, TASK], ids=["one split", "folds"])
def test_the_baseline_follows_its_rule_whatever_the_labels_say(tmp_path, task):
    """Both runs share a store, so the second also shows that runs are keyed by their rules."""
    for weight, accuracy in [(1, 1), (-1, 0)]:
        out = tmp_path / str(weight)
        runs = train_stage(with_rule(out / "features", weight, task=task), out, task)
        assert accuracies(runs)["pretrained"] == accuracy
        assert (baseline(runs)["sha256"], baseline(runs)["note"]) == (None, None)


def test_pairs_without_a_rule_are_ties(tmp_path):
    rows = labels({("a0", adverb): 6 for adverb in range(4)})
    run = baseline(train_stage(with_rule(tmp_path / "features", 1, annotations=rows), tmp_path))
    table = predictions(run["folder"])
    has_rule = table["adverb"].isin(["quickly", "slowly"])
    assert table["predicted"].notna().equals(has_rule)
    assert "/".join(sorted(set(table.loc[~has_rule, "adverb"]))) in run["note"]


def test_the_baseline_is_left_out_if_no_pair_has_a_rule(tmp_path):
    run = baseline(train_stage(with_rule(tmp_path / "features", 0, task=PLAIN), tmp_path, PLAIN))
    assert run["folder"] is None
    assert run["note"] == "Left out, since no pair of its adverbs has a rule for these streams."
    with pytest.raises(UserError, match="a baseline that every task has"):
        find_method("pretrained", TRAIN)


def test_a_saved_model_with_a_rule_answers_for_an_action_without_such_labels(tmp_path):
    rows = labels({("a0", 0): 3, ("a0", 1): 3, ("a1", 2): 3, ("a1", 3): 3})
    models = {}
    for weight, method in [(1, "manner_probe"), (0, "manner_probe"), (1, "linear_probe")]:
        out = tmp_path / f"{method}{weight}"
        data = with_rule(out / "features", weight, annotations=rows)
        save(data, train_stage(data, out, methods=[method]), method, out / "saved")
        models[weight, method] = SavedDescription.read(out / "saved")
    ruled, *others = models.values()
    pair, _ = ruled.pair_and_sign("quickly")
    assert ruled.ruled_pairs == [("quickly", "slowly")]
    assert ruled.grounded[:, pair].tolist() == [True, True]
    for other in others:
        assert other.grounded[:, pair].tolist() == [True, False]
        assert other.trusts[pair] < ruled.trusts[pair]


def test_without_labels_a_saved_model_weighs_a_direction_against_the_others(tmp_path):
    """Someone who runs at the camera also sinks in the picture. The study has no nearer/farther."""
    rows = labels({("a0", 0): 6, ("a0", 1): 6, ("a1", 2): 3, ("a1", 3): 3})
    rows = rows.replace({"quickly": "upwards", "slowly": "downwards"})
    directions = [[["upwards"], ["downwards"]], [["nearer"], ["farther"]]]
    rules = [
        Rule(words, {"motion": torch.eye(8)[7 - n].tolist()}, 0)
        for n, words in enumerate(directions)
    ]
    write_rules(rules, tmp_path / "features")
    data = planted(tmp_path / "features", [0] * 3, annotations=rows)
    save(data, train_stage(data, tmp_path), "manner_probe", tmp_path / "saved")
    model = SavedModel(tmp_path / "saved")

    sinking, approaching = torch.zeros(2, 1, 16)
    sinking[0, -1] = -2
    approaching[0, -2:] = torch.tensor([6, -2])
    clips, actions = [sinking, approaching], torch.tensor([[0, 1], [0, 1]])
    alone = model.adverb_model.vocabulary.margins(model.adverb_model.score_clips(clips, actions))
    expected = torch.ones(2, 2, 2)  # Clips x actions x pairs
    pair, _ = model.description.pair_and_sign("upwards")
    expected[1, 1, pair] = 2**2 / (2**2 + 6**2)
    torch.testing.assert_close(model.margins(clips, actions), alone * expected)
    assert alone.all()
