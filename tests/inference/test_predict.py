"""Prediction with the model that release 0.1.0 saved. tests/studies has a freshly trained one."""

import subprocess
import sys
from unittest.mock import patch

import pytest

from pipeline.inference import predict
from pipeline.zero_shot import recognise
from tests import videos
from tests.conftest import ROOT


@pytest.fixture
def predictor(real_data):
    return predict.Predictor(real_data / "released/ceaf630/models/saved")


def test_a_video_with_two_actions_is_extracted_once(predictor, tmp_path):
    video = videos.write(tmp_path / "two.mp4", videos.panning(2, 10, height=64), 10)
    scores = {"walk": 0.9, "run": 0.6, "swim": 0.4}
    with (
        patch.object(recognise, "Recogniser") as recogniser,
        patch.object(predict, "extract_clips", wraps=predict.extract_clips) as extract_clips,
    ):
        recogniser.return_value.recognise_each.return_value = [scores]
        walk, run = predictor.predict_among([video], {name: name for name in scores}, guess=True)
    assert extract_clips.call_count == 1
    assert (walk.action, run.action) == ("walk", "run")
    assert walk.actions == run.actions == scores
    assert run.pairs == predictor.predict(video, "run", guess=True).pairs


def test_a_saved_probe_starts_without_the_slowest_imports(real_data):
    script = (
        "import sys; from pipeline.inference.predict import Predictor; "
        "import pipeline.zero_shot.recognise; Predictor(sys.argv[1]).model.views; "
        "print({'numba', 'transformers', 'pandas'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, real_data / "released/ceaf630/models/saved"]
    assert subprocess.check_output(command, cwd=ROOT, text=True).strip() == "set()"


def test_the_timeline_covers_a_long_video_in_windows(predictor, tmp_path):
    video = videos.write(tmp_path / "long.mp4", videos.panning(5, 5, height=64), 5)
    prediction = predictor.predict(video, "run", guess=True)
    spans = [(segment.start_seconds, segment.end_seconds) for segment in prediction.timeline]
    assert spans == [(0, 2), (2, 5)]
    assert len(prediction.attention) == prediction.end_seconds == 5
    assert {second for pair in prediction.timeline[1].pairs for second in pair.seconds} <= {2, 3, 4}
    assert "under 10 frames a second" in prediction.notes[0]
