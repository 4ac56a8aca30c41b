"""The zero-shot heads, splits and training, and `adverbs actions` on real clips."""

import json
from itertools import product
from unittest.mock import patch

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from pipeline.config.params import ActionSource, Download, ZeroShot
from pipeline.errors import UserError
from pipeline.features.extract import write_features
from pipeline.features.streams import open_streams
from pipeline.learning import progress
from pipeline.learning.data.features import Features
from pipeline.storage.schemas import CLIPS
from pipeline.storage.tables import account, kept
from pipeline.video.decode import Span, read_frames
from pipeline.zero_shot import encoders
from pipeline.zero_shot.backbones import overlap_note, stream_settings
from pipeline.zero_shot.data import ActionData
from pipeline.zero_shot.heads import NearestNeighbour, Pairwise
from pipeline.zero_shot.recognise import Recogniser
from pipeline.zero_shot.split import keep_sides_apart, obtain_both_sides, split_classes
from pipeline.zero_shot.training import logits_by_method
from tests import videos
from tests.study import Study

COLOURS = {"red": (1, 0, 0), "green": (0, 1, 0), "blue": (0, 0, 1), "white": (1, 1, 1)}
COLOURS |= {"yellow": (1, 1, 0), "cyan": (0, 1, 1), "magenta": (1, 0, 1), "ruby": (1, 0.02, 0)}


def split_without_clips(settings):
    return keep_sides_apart(*split_classes(settings), CLIPS.of([]), settings)


@torch.no_grad()
def test_the_heads_against_their_formulas():
    torch.manual_seed(0)
    video = torch.randn(3, 512)
    classes = normalize(torch.randn(4, 300))
    targets = torch.eye(4)[:3]
    head = Pairwise(512, 300, 1024).eval()
    shapes = [tuple(p.shape) for p in head.parameters() if p.ndim == 2]
    assert shapes == [(1024, 512), (1024, 300), (600, 1024), (1024, 600), (512, 1024), (1, 512)]
    refined = normalize(head.refine[2](head.refine[0](classes).relu()))
    clips = normalize(head.video[1](video))
    text = normalize(head.text(refined))
    scores = torch.stack([head.score[3](head.score[0](clip * text).relu())[:, 0] for clip in clips])
    torch.testing.assert_close(head.logits(video, classes), scores)
    torch.testing.assert_close(
        head.loss(video, classes, targets), -scores.log_softmax(1).diag().mean()
    )

    head = NearestNeighbour(512, 300, 1024).eval()
    out = head.video[1](video)
    distances = 1 - torch.cosine_similarity(out[:, None], classes, dim=2)
    torch.testing.assert_close(head.logits(video, classes), -distances / 0.1)
    torch.testing.assert_close(
        head.loss(video, classes, targets), (normalize(out) - classes[:3]).square().mean()
    )


@pytest.fixture
def settings(tmp_path):
    """Each class is a colour, whose word vector is that colour."""
    (tmp_path / "words.txt").write_text(
        "".join(f"{w} {r} {g} {b}\n" for w, (r, g, b) in COLOURS.items())
    )
    sides = {
        "seen": ["ruby", "green", "blue", "white", "cyan", "magenta"],
        "unseen": ["red", "yellow"],
    }
    sources = []
    for side, names in sides.items():
        for name, n in product(names, range(2)):
            frames = np.full((10, 64, 80, 3), (200 - 20 * n) * np.array(COLOURS[name]), np.uint8)
            videos.write(tmp_path / side / name / f"{n}.mp4", frames, 5)
        folder = str(tmp_path / side)
        sources.append(ActionSource(format="folders", labels=folder, clips=folder))
    return ZeroShot(
        train=sources[0],
        test=sources[1],
        streams="r2plus1d",
        methods=["nearest_neighbour"],
        encoder=str(tmp_path / "words.txt"),
        epochs=2,
        width=8,
        batch_size=4,
    )


def test_close_classes_and_test_videos_are_not_trained_on(settings, tmp_path):
    for cut_from_one_video in ("seen/blue/a1-B2c3D4eF_0_9.mp4", "unseen/red/a1-B2c3D4eF.mp4"):
        (tmp_path / cut_from_one_video).touch()
    rows, classes = split_without_clips(settings)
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

    rows, _ = split_without_clips(
        settings.model_copy(update={"test": settings.train, "unseen": 0.3})
    )
    train, test = (set(kept(rows[rows["dataset"] == side])["action"]) for side in ("train", "test"))
    assert (len(train), len(test), train & test) == (4, 2, set())
    with pytest.raises(UserError, match="too_close_to_test_class"):
        split_without_clips(settings.model_copy(update={"min_distance": 0.5}))


def small_network():
    layers = torch.nn.AdaptiveAvgPool3d(2), torch.nn.Flatten(), torch.nn.Linear(24, 512)
    return torch.nn.Sequential(*layers)


def task_data(settings, out):
    rows, classes = split_without_clips(settings)
    download = Download(workers=1, pause_seconds=0, retries=0)
    clips = obtain_both_sides(rows, settings, download, out.parent)
    status = write_features(clips, open_streams(stream_settings(settings)), out)
    return ActionData(rows, classes, clips, status, out)


def test_a_backbone_trains_from_pixels_and_resumes_to_the_same_logits(
    settings, tmp_path, monkeypatch
):
    monkeypatch.setattr(encoders, "r2plus1d", small_network)
    data = task_data(settings, tmp_path / "features")
    assert not set(data.train.clips) & set(data.held_out.clips)
    threads = torch.get_num_threads()
    unbroken = logits_by_method(data, settings, [0], tmp_path / "unbroken")["nearest_neighbour"][
        "test"
    ]
    assert (unbroken[0, 2:, 1] > unbroken[0, :2, 1]).all()  # Yellow is yellower than red.
    assert torch.get_num_threads() == threads
    with pytest.raises(UserError, match=r"trained with R\(2\+1\)D"):
        Recogniser({"a": "red", "b": "blue"}, str(tmp_path / "unbroken/nearest_neighbour/seed_0"))

    monkeypatch.setenv("ADVERBS_STORE", str(tmp_path / "another"))
    monkeypatch.setattr(progress, "SAVE_EVERY_SECONDS", 0)
    finish_epoch = progress.Progress.finish_epoch

    def stop_after_each_epoch(self):
        finish_epoch(self)
        raise InterruptedError

    monkeypatch.setattr(progress.Progress, "finish_epoch", stop_after_each_epoch)
    for _ in range(2 * settings.epochs):
        with pytest.raises(InterruptedError):
            logits_by_method(data, settings, [0], tmp_path / "broken")
    resumed = logits_by_method(data, settings, [0], tmp_path / "broken")
    np.testing.assert_array_equal(resumed["nearest_neighbour"]["test"], unbroken)
    np.testing.assert_allclose(resumed["nearest_neighbour_at_1"]["test"], unbroken / 10, rtol=1e-6)


def test_a_stored_head_gives_a_video_the_scores_that_it_had_in_the_test(settings, tmp_path):
    settings = settings.model_copy(update={"streams": {"motion": {}}})
    for n, video in enumerate(sorted(tmp_path.glob("*seen/*/*.mp4"))):
        videos.write(video, videos.panning(1, 10, 0.03 * (n + 1), height=64), 10)
    data = task_data(settings, tmp_path / "features")
    with patch.object(Features, "means", autospec=True, side_effect=Features.means) as means:
        logits = logits_by_method(data, settings, [0], tmp_path)["nearest_neighbour"]["test"]
    assert means.call_count == 1

    classes = {"red": "red", "yellow": "yellow"}
    recogniser = Recogniser(classes, str(tmp_path / "nearest_neighbour/seed_0"))
    (scores,) = recogniser.recognise_each([tmp_path / "unseen/red/0.mp4"])
    expected = torch.tensor(logits[0, 0]).softmax(dim=0).tolist()
    assert [scores[name] for name in classes] == pytest.approx(expected, rel=1e-3)


def test_r2plus1d_itself_trains(settings, tmp_path):
    pytest.importorskip("torchvision", reason="needs the extra r2plus1d")
    once = settings.model_copy(update={"epochs": 1, "methods": ["pairwise"]})
    logits = logits_by_method(task_data(once, tmp_path / "features"), once, [0], tmp_path)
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
    assert one["video"] == "one.mp4"
    assert len(one["scores"]) == 4
    assert sum(one["scores"].values()) == pytest.approx(1, abs=1e-3)
    likely = [
        {name for name, score in line["scores"].items() if score > 0.5} for line in (one, two)
    ]
    assert likely == [{"ChoppingWood"}, {"ChoppingWood", "music"}]
    assert {path.name for path in tmp_path.iterdir()} == {"one.mp4", "two.mp4", "classes.txt"}
