"""`predict` and `search` with no labels. The rules here read real `motion` and a tiny model."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from pipeline import paths
from pipeline.cli import main
from pipeline.errors import UserError
from pipeline.features.extract import write_features
from pipeline.features.rules.weights import store_rules
from pipeline.features.streams import open_streams
from pipeline.inference import pretrained
from pipeline.inference.predict import Predictor
from pipeline.inference.search import Index
from pipeline.storage import assets
from pipeline.storage.schemas import CLIPS, FEATURE_STATUS
from pipeline.video.clips import whole_clip
from tests import rules, videos
from tests.datasets.frames import read_csv

MOTION = {"kind": "motion", "sampling": "whole"}
SIDEWAYS = rules.pair(
    "leftwards/rightwards",
    {"motion": {"camera_right_mean": -2}},
    spellings=[["to the left"], ["to the right"]],
    caveat="It follows the camera.",
    calibration_rows=10,
)
FAILED = rules.pair(
    "quickly/slowly", {"motion": {"camera_right_mean": 1}}, {"scales": {"motion": 1}}
)
UNREACHABLE = {"settings": {"model": "owner/name"}, "identity": {"files": ""}}
PLACE = rules.pair("indoors/outdoors", {"image": {"a room": 1}})


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    frames = videos.panning(1, short_sides_per_second=0.3, height=64)
    changes = {"right": frames, "left": frames[::-1], "still": frames[:1] * len(frames)}
    for name, images in (changes | {"blank": np.zeros_like(frames)}).items():
        videos.write(folder / f"{name}.mp4", images)
    return folder


@pytest.fixture(autouse=True)
def outside_a_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rules.use(monkeypatch, tmp_path, {"motion": rules.source(MOTION)}, [SIDEWAYS, FAILED])


@pytest.fixture
def adverbs(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["adverbs", *map(str, arguments)])
        monkeypatch.setattr(main, "prepare_process", lambda: None)
        try:
            main.main()
        except SystemExit as stop:
            assert stop.code == 0  # noqa: PT017  Only `predict` exits.
        return capsys.readouterr().out

    return run


def test_predict_answers_only_for_the_pairs_that_passed_and_says_so(adverbs, clips):
    lines = adverbs("predict", clips, "--json").splitlines()
    found = {Path(answer["video"]).stem: answer for answer in map(json.loads, lines)}
    for name in ("left", "right"):
        answer = found[name]
        (pair,) = (pair for pair in answer["pairs"] if pair["winner"] or pair["grounded"])
        assert (pair["winner"], pair["seconds"]) == (f"{name}wards", [0])
        assert 0.9 < pair["confidence"] <= 0.98
        assert len(answer["pairs"]) == 19
        assert (answer["action"], answer["actions"], answer["calibrated"]) == ("move", {}, True)
        assert answer["notes"] == [pretrained.NOTE]
    assert max(pair["confidence"] or 0.5 for pair in found["still"]["pairs"]) < 0.55
    assert not found["blank"]["familiar"]
    assert "The video is blank" in found["blank"]["notes"][-1]

    text = adverbs("predict", clips / "left.mp4", "--action", "Glide")
    assert "left.mp4: glide" in text
    assert "It follows the camera." in text
    assert "without labels: quickly/slowly, gently/firmly" in text
    assert "No training labels" not in text


def test_a_weak_direction_beside_a_strong_one_loses_its_confidence(clips, tmp_path, monkeypatch):
    weak = rules.pair("upwards/downwards", {"motion": {"camera_right_mean": 0.7}})
    confidences = []
    for is_direction in (False, True):
        pairs = [pair | {"is_direction": is_direction} for pair in (weak, SIDEWAYS)]
        rules.use(
            monkeypatch, tmp_path / str(is_direction), {"motion": rules.source(MOTION)}, pairs
        )
        answers = Predictor("pretrained").predict(clips / "right.mp4").pairs
        confidences.append({pair.winner: pair.confidence for pair in answers if pair.winner})
    alone, together = confidences
    assert alone.keys() == together.keys() == {"upwards", "rightwards"}
    assert alone["upwards"] > 0.8 > 0.65 > together["upwards"]
    assert together["rightwards"] > 0.95


def test_motion_gets_no_answer_at_a_few_frames_a_second(adverbs, clips, tmp_path):
    video = videos.write(tmp_path / "mixed/jerky.mp4", videos.panning(2, 3, 0.2, 64), 3)
    prediction = Predictor("pretrained").predict(video, guess=True)
    assert {pair.winner for pair in prediction.pairs} == {None}
    assert prediction.notes[-1].endswith("The pairs that need motion get no answer.")
    shutil.copy(clips / "right.mp4", video.parent)
    for _ in range(2):  # The second search reads the stored index.
        results = json.loads(adverbs("search", "right", "--in", video.parent, "--top", 1, "--json"))
        assert [Path(hit["video"]).stem for hit in results["hits"]] == ["right"]
        assert results["notes"][-1].endswith("too few to measure motion: 1.")


def test_a_table_has_rows_only_for_pairs_with_a_rule(adverbs, clips):
    adverbs("predict", clips / "left.mp4", clips / "right.mp4", "--out", "guesses.csv")
    table = read_csv("guesses.csv").sort_values("file")
    assert table["adverb"].tolist() == ["leftwards", "rightwards"]


def test_in_a_study_a_missing_model_is_an_error_unless_pretrained_is_asked_for(
    adverbs, clips, monkeypatch
):
    monkeypatch.setattr(main, "_warn_if_study_is_behind", lambda **_: None)
    paths.PARAMS_FILE.touch()
    paths.PRESETS_DIR.mkdir(parents=True)
    for command in (["predict", clips / "left.mp4"], ["search", "left", "--in", clips]):
        with pytest.raises(UserError, match=r"holds no saved model.*--model pretrained"):
            adverbs(*command)
        assert pretrained.NOTE in adverbs(*command, "--model", "pretrained")
        with pytest.raises(UserError, match="pretrained holds no saved model"):
            adverbs(*command, "--model", "./pretrained")


def test_search_runs_only_the_streams_that_its_adverb_needs(adverbs, clips, tmp_path, monkeypatch):
    sources = {"motion": rules.source(MOTION), "image": UNREACHABLE}
    rules.use(monkeypatch, tmp_path / "more", sources, [SIDEWAYS, PLACE])
    monkeypatch.setattr(assets, "hub_model", None)
    results = json.loads(adverbs("search", "slide to the right", "--in", clips, "--json"))
    assert (results["action"], results["adverb"]) == ("slide", "rightwards")
    assert [Path(hit["video"]).stem for hit in results["hits"]] == ["right", "still", "left"]
    assert {(hit["action"], hit["grounded"]) for hit in results["hits"]} == {("slide", True)}
    notes = " ".join(results["notes"])
    for part in (pretrained.NOTE, "follows the camera", "'slide' has no effect", "blank: 1 of"):
        assert part in notes


def test_the_first_use_says_what_it_downloads(clips, tmp_path, monkeypatch, capsys):
    def unreachable(name, setting):
        raise UserError("No connection")

    rules.use(monkeypatch, tmp_path / "more", {"image": UNREACHABLE}, [PLACE])
    monkeypatch.setattr(assets, "hub_model", unreachable)
    monkeypatch.setitem(assets.GIGABYTES, "owner/name", 1.5)
    predictor = Predictor("pretrained")
    with pytest.raises(UserError, match="does not exist"):
        predictor.predict("absent.mp4")
    assert capsys.readouterr().err == ""
    with pytest.raises(UserError, match="Cannot download owner/name"):
        predictor.predict(clips / "left.mp4")
    assert "Downloading owner/name (1.5 GB)" in capsys.readouterr().err


def test_a_stream_that_was_not_measured_is_refused(clips, tmp_path, monkeypatch):
    other = rules.source(MOTION) | {"identity": {"network": "motion", "version": 0}}
    rules.use(monkeypatch, tmp_path / "other", {"motion": other}, [SIDEWAYS])
    with pytest.raises(UserError, match="not the one that the no-label rules were measured on"):
        Predictor("pretrained").predict(clips / "left.mp4")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run fast"], "not been shown to tell quickly from slowly.*leftwards/rightwards"),
        (["gently"], "not been shown to tell gently from firmly"),
        (["fold"], "has no adverb"),
        (["?"], "should be a few words"),
        (["--unusual"], "pretrained models have none"),
        (["--describe", "sprint"], "pretrained models have none"),
    ],
)
def test_search_refuses_what_it_cannot_answer_before_it_reads_a_video(adverbs, arguments, message):
    with pytest.raises(UserError, match=message):
        adverbs("search", *arguments, "--in", "absent")


def test_a_studys_features_are_searched_with_the_rules_stored_beside_them(clips):
    with pytest.raises(UserError, match="no features here"):
        Index.of_study(".", "pretrained")
    names = ["left", "right"]
    table = CLIPS.of(
        {"dataset": "own", "clip_id": n} | whole_clip(clips / f"{n}.mp4") for n in names
    )
    CLIPS.write(table, paths.clips_file("own"))
    streams = open_streams({"flow": MOTION})
    status = write_features(table, streams, paths.FEATURES_DIR)
    FEATURE_STATUS.write(status, paths.FEATURE_STATUS_FILE)
    with pytest.raises(UserError, match="streams have no rules"):
        Index.of_study(".", "pretrained")
    store_rules(streams, paths.FEATURES_DIR)
    index = Index.of_study(".", "pretrained")
    assert [hit.clip_id for hit in index.search("leftwards").hits] == names
    assert [hit.clip_id for hit in index.search("go right").hits] == names[::-1]
