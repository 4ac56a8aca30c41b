"""The zero-shot heads, splits and metrics, and `adverbs actions` on real clips."""

import json
from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, f1_score, top_k_accuracy_score
from torch.nn.functional import normalize

from pipeline.config.params import ActionSource, Dataset, Download, ZeroShot
from pipeline.errors import UserError
from pipeline.evaluation.actions import ActionScorer, best_threshold, missed_classes
from pipeline.evaluation.halves import accuracy_on_halves, compare_on_halves, draw_halves
from pipeline.evaluation.intervals import Resamples
from pipeline.features.gather import gather_features
from pipeline.features.streams.frame_rate import FrameRate
from pipeline.learning import progress
from pipeline.storage.schemas import CLIPS
from pipeline.storage.tables import account, kept
from pipeline.video.clips import obtain_clips
from pipeline.video.decode import Span, read_frames
from pipeline.zero_shot import encoders
from pipeline.zero_shot.backbones import overlap_note
from pipeline.zero_shot.data import ActionData
from pipeline.zero_shot.heads import NearestNeighbour, Pairwise
from pipeline.zero_shot.split import keep_sides_apart, split_classes
from pipeline.zero_shot.training import logits_by_method
from tests import videos
from tests.features.test_extract import NO_VIEWS
from tests.study import Study

COLOURS = {"red": (1, 0, 0), "green": (0, 1, 0), "blue": (0, 0, 1), "white": (1, 1, 1)}
COLOURS |= {"yellow": (1, 1, 0), "cyan": (0, 1, 1), "magenta": (1, 0, 1), "ruby": (1, 0.02, 0)}


def both_steps(settings):
    return keep_sides_apart(*split_classes(settings), CLIPS.of([]), settings)


def scorer(truth, resamples=0):
    return ActionScorer(truth, Resamples.of(pd.Series(np.arange(len(truth)) // 2), resamples))


@given(st.integers(0, 999))
def test_the_metrics_against_scikit_learn(seed):
    random = np.random.default_rng(seed)
    truth, scores = random.random((30, 6)) < 0.3, random.integers(0, 8, (30, 6)) / 8  # With ties.
    truth[0] = True
    found = scorer(truth).mean_precision(scores[None]).value
    assert found == pytest.approx(100 * average_precision_score(truth, scores), abs=1e-4)
    best = max(f1_score(truth.ravel(), scores.ravel() >= level) for level in np.unique(scores))
    assert f1_score(truth.ravel(), scores.ravel() > best_threshold(scores + 1, truth) - 1) == best

    answer, scores = random.integers(0, 6, 30), random.random((30, 6))
    expected = top_k_accuracy_score(answer, scores, k=5, labels=range(6))
    assert scorer(np.eye(6, dtype=bool)[answer]).top(scores[None], 5).value == pytest.approx(
        100 * expected
    )


def test_a_class_that_is_not_predicted_is_never_retrieved():
    scores = np.array([[[0.9], [0.8], [0.7], [-np.inf]]])
    truth = np.array([[True], [False], [True], [True]])
    assert scorer(truth).mean_precision(scores).value == pytest.approx(100 * (1 + 2 / 3) / 3)


def test_chance_is_the_mean_over_every_order():
    truth = np.array([[1, 0], [1, 1], [0, 1], [0, 1], [0, 1]], bool)
    orders = np.array(list(permutations(range(5))), float)[..., None].repeat(2, axis=2)
    expected = {"map": scorer(truth).mean_precision(orders).value, "top_1": 60, "top_5": 100}
    assert scorer(truth).by_chance() == pytest.approx(expected)


@given(st.integers(0, 999))
def test_halves_against_scoring_each_afresh(seed):
    random = np.random.default_rng(seed)
    scores, answer = random.random((24, 6)), np.arange(24) % 6
    subsets = list(map(list, combinations(range(6), 3)))
    expected = [
        100 * np.mean([s[scores[n, s].argmax()] == answer[n] for n in range(24) if answer[n] in s])
        for s in subsets
    ]
    halves = np.array([[c in subset for subset in subsets] for c in range(6)])
    np.testing.assert_allclose(accuracy_on_halves(scores, answer, halves), expected)


def test_who_wins_the_halves_and_what_is_never_got_right():
    assert set(draw_halves(101).sum(axis=0)) == {50}
    truth = np.eye(4, dtype=bool)
    confused = np.array([[2, 0, 0, 0], [2, 1, 0, 0], [0, 0, 2, 0], [0, 0, 0, 2]], float)
    logits = {"right": truth[None] * 1.0, "confused": confused[None]}
    # They tie unless the half is classes 0 and 1, as one in six is.
    assert compare_on_halves(logits, truth)["wins"].to_list() == pytest.approx(
        [700 / 12, 500 / 12], abs=1
    )
    assert missed_classes(logits, truth, list("abcd")).to_numpy().tolist() == [
        ["confused", "b", "a", 1]
    ]


@torch.no_grad()
def test_the_heads_against_their_formulas():
    torch.manual_seed(0)
    video, classes, shares = torch.randn(3, 512), normalize(torch.randn(4, 300)), torch.eye(4)[:3]
    head = Pairwise(512, 300, 1024).eval()
    shapes = [tuple(p.shape) for p in head.parameters() if p.ndim == 2]
    assert shapes == [(1024, 512), (1024, 300), (600, 1024), (1024, 600), (512, 1024), (1, 512)]
    refined = normalize(head.refine[2](head.refine[0](classes).relu()))
    v, t = normalize(head.video[1](video)), normalize(head.text(refined))
    scores = torch.stack([head.score[3](head.score[0](one * t).relu())[:, 0] for one in v])
    torch.testing.assert_close(head.logits(video, classes), scores)
    torch.testing.assert_close(
        head.loss(video, classes, shares), -scores.log_softmax(1).diag().mean()
    )

    head = NearestNeighbour(512, 300, 1024).eval()
    out = head.video[1](video)
    distances = 1 - torch.cosine_similarity(out[:, None], classes, dim=2)
    torch.testing.assert_close(head.logits(video, classes), -distances / 0.1)
    torch.testing.assert_close(
        head.loss(video, classes, shares), (normalize(out) - classes[:3]).square().mean()
    )


@pytest.fixture
def settings(tmp_path):
    """Each class is a colour, whose word vector is that colour."""
    (tmp_path / "words.txt").write_text(
        "".join(f"{w} {r} {g} {b}\n" for w, (r, g, b) in COLOURS.items())
    )
    for side, names in {
        "seen": ["ruby", "green", "blue", "white", "cyan", "magenta"],
        "unseen": ["red", "yellow"],
    }.items():
        for name in names:
            for n in range(2):
                frames = np.full(
                    (10, 64, 80, 3), (200 - 20 * n) * np.array(COLOURS[name]), np.uint8
                )
                videos.write(tmp_path / side / name / f"{n}.mp4", frames, 5)
    train, test = (
        ActionSource(format="folders", labels=(p := str(tmp_path / s)), clips=p)
        for s in ("seen", "unseen")
    )
    own = {"encoder": str(tmp_path / "words.txt"), "epochs": 2, "width": 8, "batch_size": 4}
    return ZeroShot(
        train=train, test=test, streams="r2plus1d", methods=["nearest_neighbour"], **own
    )


def test_close_classes_and_test_videos_are_not_trained_on(settings, tmp_path):
    for cut_from_one_video in ("seen/blue/a1-B2c3D4eF_0_9.mp4", "unseen/red/a1-B2c3D4eF.mp4"):
        (tmp_path / cut_from_one_video).touch()
    rows, classes = both_steps(settings)
    assert account(rows) == {
        "read": 18,
        "too_close_to_test_class": 2,
        "video_in_test": 1,
        "kept": 15,
    }
    too_close = classes[classes["role"] == "too_close"]
    assert too_close[["action", "nearest_test_class"]].to_numpy().tolist() == [["ruby", "red"]]
    assert classes["role"].value_counts().to_dict() == {
        "too_close": 1,
        "train": 3,
        "held_out": 2,
        "test": 2,
    }

    rows, _ = both_steps(settings.model_copy(update={"test": settings.train, "unseen": 0.3}))
    train, test = (set(kept(rows[rows["dataset"] == side])["action"]) for side in ("train", "test"))
    assert (len(train), len(test), train & test) == (4, 2, set())
    with pytest.raises(UserError, match="too_close_to_test_class"):
        both_steps(settings.model_copy(update={"min_distance": 0.5}))


def small_network():
    layers = torch.nn.AdaptiveAvgPool3d(2), torch.nn.Flatten(), torch.nn.Linear(24, 512)
    return torch.nn.Sequential(*layers)


def end_to_end_data(settings, out):
    rows, classes = both_steps(settings)
    download = Download(workers=1, pause_seconds=0, retries=0)
    clips = pd.concat(
        obtain_clips(kept(rows), side, Dataset(captions="", clips=source.clips), download).clips
        for side, source in {"train": settings.train, "test": settings.test}.items()
    )
    status = gather_features(clips, {"rate": FrameRate()}, NO_VIEWS, out)
    return ActionData(rows, classes, clips, status, out)


def test_a_backbone_trains_from_pixels_and_resumes_to_the_same_logits(
    settings, tmp_path, monkeypatch
):
    monkeypatch.setattr(encoders, "r2plus1d", small_network)
    data = end_to_end_data(settings, tmp_path / "features")
    assert not set(data.train.clips) & set(data.held_out.clips)
    unbroken = logits_by_method(data, settings, [0], tmp_path / "unbroken")["nearest_neighbour"][
        "test"
    ]
    assert (unbroken[0, 2:, 1] > unbroken[0, :2, 1]).all()  # Yellow is yellower than red.

    monkeypatch.setenv("ADVERBS_STORE", str(tmp_path / "another"))
    monkeypatch.setattr(progress, "SAVE_EVERY_SECONDS", 0)
    finish_epoch = progress.Progress.finish_epoch
    monkeypatch.setattr(progress.Progress, "finish_epoch", lambda self: finish_epoch(self) or 1 / 0)
    for _ in range(2 * settings.epochs):
        with pytest.raises(ZeroDivisionError):
            logits_by_method(data, settings, [0], tmp_path / "broken")
    resumed = logits_by_method(data, settings, [0], tmp_path / "broken")
    np.testing.assert_array_equal(resumed["nearest_neighbour"]["test"], unbroken)
    np.testing.assert_allclose(resumed["nearest_neighbour_at_1"]["test"], unbroken / 10, rtol=1e-6)


def test_r2plus1d_itself_trains(settings, tmp_path):
    pytest.importorskip("torchvision", reason="needs the extra r2plus1d")
    once = settings.model_copy(update={"epochs": 1, "methods": ["pairwise"]})
    logits = logits_by_method(end_to_end_data(once, tmp_path / "features"), once, [0], tmp_path)
    assert logits["pairwise"]["test"].shape == (1, 4, 2)


def test_the_classes_that_a_backbone_has_seen_are_named(settings, real_data):
    listed = str(real_data / "labels/kinetics/label_map_k400.txt")
    settings = settings.model_copy(update={"methods": ["xclip"], "backbone_classes": listed})
    note = overlap_note(settings, ["JavelinThrow", "Archery", "YoYo"])
    assert "has seen 2 of the 3 test classes" in note
    assert note.endswith("JavelinThrow, Archery.")


def test_actions_are_recognised_with_no_study_alone_and_side_by_side(real_data, tmp_path):
    def images(folder):
        path = min((real_data / "videos/kinetics" / folder).iterdir())
        return np.array([frame.image[:256, :340] for frame in read_frames(path, Span(4, 5))][:24])

    chopping, trombone = images("chopping_wood"), images("playing_trombone")
    videos.write(tmp_path / "one.mp4", chopping)
    videos.write(tmp_path / "two.mp4", np.concatenate([chopping, trombone], axis=2))
    (tmp_path / "classes.txt").write_text(
        "swimming\nChoppingWood\njuggling\nmusic: A person plays a trombone.\n"
    )
    output = Study(tmp_path).run(
        "adverbs actions one.mp4 two.mp4 --descriptions classes.txt --json"
    )
    one, two = map(json.loads, output.splitlines())
    assert (one["video"], len(one["scores"]), sum(one["scores"].values())) == (
        "one.mp4",
        4,
        pytest.approx(1, abs=1e-3),
    )
    likely = [
        {name for name, chance in line["scores"].items() if chance > 0.5} for line in (one, two)
    ]
    assert likely == [{"ChoppingWood"}, {"ChoppingWood", "music"}]
    assert {path.name for path in tmp_path.iterdir()} == {"one.mp4", "two.mp4", "classes.txt"}
