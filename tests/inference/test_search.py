"""Search, on scores that are written out here, so that no model has to be trained."""

import json
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

from pipeline.errors import UserError
from pipeline.features import text
from pipeline.inference import indexing, search
from pipeline.inference.search import Index
from pipeline.inference.terms import Terms
from pipeline.learning.models.descriptions import SavedDescription
from pipeline.storage.schemas import SEARCH_INDEX
from tests.conftest import ROOT

DESCRIPTION = SavedDescription(
    method="linear_probe",
    encoder="words.txt",
    streams={},
    identities={},
    task="seen",
    regime="100%",
    actions=["fold", "stir"],
    pairs=[("quickly", "slowly")],
    labels={"fold": {"quickly": 1, "slowly": 9}},
    verbs={"fold": "fold", "folding": "fold", "stir": "stir"},
    adverbs={"quickly": "quickly", "rapidly": "quickly", "slowly": "slowly"},
    clip_seconds=2,
    slopes=[1.0],
    calibration_rows=0,
    usual=[[0.1], [0.5]],
    sha256={},
)
# The probability of "fold", the log odds of "quickly", and whether the clip is familiar.
SCORES = {"fast": (0.8, 3, True), "nan": (0.9, -3, True), "null": (0.2, 3, True)}
SCORES["strange"] = (0.99, 9, False)


@pytest.fixture
def indexed_videos(tmp_path, monkeypatch):
    """Makes a folder of videos and a model. Returns the names of the videos that get indexed."""
    (tmp_path / "videos").mkdir()
    for name in [*SCORES, "bad"]:
        (tmp_path / f"videos/{name}.mp4").write_text(name)
    DESCRIPTION.write(tmp_path / "model")
    names = []

    def row_of(video, stamp):
        name = Path(video).stem
        names.append(name)
        if name == "bad":
            return {"video": video, "stamp": stamp, "dropped": "unreadable"}
        fold, log_odds, familiar = SCORES[name]
        return {
            "video": video,
            "stamp": stamp,
            "actions": [0, 1] if fold > 0.5 else [1, 0],
            "chances": sorted([fold, 1 - fold], reverse=True),
            "log_odds": [log_odds, log_odds],
            "familiar": familiar,
        }

    def index_videos(model, stamps, frame_rate):
        return SEARCH_INDEX.of(row_of(*video) for video in stamps.items())

    monkeypatch.setattr(search, "_load_model", lambda *_: None)
    monkeypatch.setattr(indexing, "index_videos", index_videos)
    monkeypatch.chdir(tmp_path)
    return names


@pytest.fixture
def index(indexed_videos):
    return Index.of_folder("videos", "model")


def names_of(results):
    return [Path(hit.video).stem for hit in results.hits]


def test_a_score_is_the_probability_of_the_action_times_that_of_the_adverb(index):
    results = index.search("rapidly folding")
    assert (results.action, results.adverb) == ("fold", "quickly")
    assert names_of(results) == ["fast", "null", "nan"]
    assert results.hits[0].score == pytest.approx(0.8 / (1 + np.exp(-3)), abs=1e-4)
    assert "1 of the 4" in results.notes[-1]
    assert names_of(index.search("fold quickly", top=1, guess=True)) == ["strange"]
    with pytest.raises(UserError, match="at least 1"):
        index.search("fold", top=0)


def test_an_action_with_no_labels_is_marked_or_left_out(index):
    results = index.search("stir quickly")
    assert results.notes[0] == "No training labels for 'stir' with: quickly/slowly"
    assert {hit.grounded for hit in results.hits} == {False}
    assert names_of(index.search("quickly")) == ["fast", "nan"]


def test_unusual_and_describe_compare_clips_with_the_training_clips(index):
    assert names_of(index.unusual()) == ["fast"]
    assert index.unusual("stir").hits == []
    assert index.describe().notes[0] == "These clips are nearest to 'fold quickly'."


def test_only_new_and_changed_videos_are_indexed_again(indexed_videos, index, tmp_path):
    assert index.unreadable == [str(tmp_path / "videos/bad.mp4")]
    indexed_videos.clear()
    (tmp_path / "videos/fast.mp4").unlink()
    (tmp_path / "videos/null.mp4").write_text("Another video")
    assert names_of(Index.of_folder("videos", "model").search("fold")) == ["nan", "null"]
    assert indexed_videos == ["null"]


def test_searching_an_existing_index_gives_json_and_does_not_import_torch(index, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    script = "import sys; from pipeline.cli.main import main; main(); print('torch' in sys.modules)"
    arguments = ["search", "fold slowly", "--in", "videos", "--model", "model", "--json"]
    command = [sys.executable, "-c", script, *arguments]
    output, imports_torch = subprocess.check_output(command, text=True).splitlines()
    hit = json.loads(output)["hits"][0]
    assert hit["video"].endswith("nan.mp4")
    assert (hit["clip_id"], hit["start_seconds"], hit["familiar"]) == (None, None, True)
    assert imports_torch == "False"


def test_a_word_is_encoded_once(tmp_path):
    terms = Terms(DESCRIPTION, tmp_path)
    with patch.object(text, "known_vectors", return_value={"whisk": np.ones(2)}) as encode:
        assert terms.vector("Whisk!") is terms.vector("whisk")
        assert encode.call_count == 1
        with pytest.raises(UserError, match="Did you mean 'stir'"):
            terms.vector("stirr")
