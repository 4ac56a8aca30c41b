"""Training and saving in a cross-validated task, the one-frame baseline and compared streams."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from pipeline.config.params import Ablations, Saved, SeenCompositions, Text
from pipeline.errors import UserError
from pipeline.features.shards import Manifest, ShardWriter
from pipeline.inference.choice import choose_run
from pipeline.inference.save import Saver
from pipeline.inference.saved import SavedModel
from pipeline.learning import runner
from pipeline.learning.checkpoints import load_model
from pipeline.learning.data.task import TaskData
from pipeline.learning.methods import METHODS, find_method
from pipeline.learning.models.descriptions import MODEL_FILE
from pipeline.learning.plan import Planner
from pipeline.mining.lexicon import load_lexicon
from pipeline.splits.build import build_split
from pipeline.storage.schemas import ACTION_VECTORS, PREDICTIONS
from pipeline.storage.tables import records
from tests.annotations import status_of
from tests.conftest import ROOT
from tests.learning.test_custom_methods import NEAREST_MEAN, section_with
from tests.learning.test_learning import (
    LEARNING,
    MODEL,
    SETTINGS,
    TRAIN,
    WARMUP,
    task_data,
    train,
)
from tests.splits.test_folds import labels

TASK = SeenCompositions(kind="seen_compositions", datasets=["source"], labelled=[1], folds=3)
HALF = TASK.model_copy(update={"labelled": [0.5]})
LABELS = labels({("a0", 0): 30, ("a0", 1): 30, ("a1", 0): 30, ("a1", 1): 30})


def planted(folder, picture, motion=0.0, task=TASK, still=None, annotations=LABELS):
    """Clips of three seconds. `picture` and `motion` say how strongly the streams show the label.

    `picture` has a value for each second.
    """
    random = np.random.default_rng(0)
    identities = {"picture": still or {"network": "image_model"}, "motion": {"network": "motion"}}
    for name, strength in {"picture": picture, "motion": [motion] * 3}.items():
        writer = ShardWriter(folder, name, identities[name])
        for row in records(annotations):
            seconds = random.standard_normal((3, 8), np.float32)
            seconds[:, 0] += np.array(strength) * (1 if row["adverb"] == "quickly" else -1)
            seconds[:, 1] += 3 * (row["action"] == "a0")
            writer.add((row["dataset"], row["clip_id"]), seconds)
        writer.finish()
    Manifest(list(identities), None, {}, "why").write(folder)
    vectors = ACTION_VECTORS.of((text, random.standard_normal(5).tolist()) for text in ("a0", "a1"))
    split, antonyms = build_split("task", task, annotations, status_of(annotations), None)
    return TaskData(split, antonyms, vectors, folder)


def train_stage(data, out, task=TASK, methods=("manner_probe",)):
    planner = Planner(task, data.outline, LEARNING, views_alone=False)
    section = TRAIN.model_copy(update={"methods": list(methods), "epochs": 25})
    runner.warm_up(data, planner.warm_ups(MODEL, WARMUP), out / "warmup")
    runs = runner.train(data, planner.fixed_runs(section, 0.6, 0), out / "warmup", out)
    return runs.assign(folder=f"{out}/" + runs["folder"])


def predictions(folder):
    return PREDICTIONS.read(Path(folder, "predictions.parquet"))


def accuracies(runs):
    ran = records(runs.dropna(subset="folder"))
    tables = {run["method"]: predictions(run["folder"]) for run in ran}
    return {name: (table["predicted"] == table["adverb"]).mean() for name, table in tables.items()}


def test_each_fold_is_the_run_of_its_own_split(tmp_path, monkeypatch):
    """So the warm-up and the standardisation see nothing but that fold's training rows."""
    methods = ["pseudo_adverbs", "manner_probe"]
    data = planted(tmp_path / "features", [1, 1, 1], task=HALF)
    runs, _ = train(data, tmp_path / "folds", methods=methods, task=HALF)
    tested = data.split.query("role == 'test'").reset_index(drop=True)

    monkeypatch.setenv("ADVERBS_STORE", str(tmp_path / "another"))
    vectors = ACTION_VECTORS.of((text, list(v)) for text, v in data.words.vector_of.items())
    one_fold = data.split[data.split["fold"].isin([1])].assign(fold=pd.NA)
    alone = TaskData(one_fold, data.antonyms, vectors, tmp_path / "features")
    train(alone, tmp_path / "alone", methods=methods, task=HALF)
    for folder in runs["folder"]:
        pooled = predictions(tmp_path / "folds" / folder)
        assert pooled["clip_id"].equals(tested["clip_id"])
        in_fold = pooled[tested["fold"] == 1].reset_index(drop=True)
        assert in_fold.equals(predictions(tmp_path / "alone" / folder))


def test_only_a_run_that_could_be_saved_gets_a_final_fit_on_all_labels(tmp_path):
    data = planted(tmp_path / "features", [1, 1, 1])
    runs, _ = train(data, tmp_path, seeds=[0, 1], methods=["supervised"], task=TASK)
    first, second = ({path.name for path in (tmp_path / f).iterdir()} for f in runs["folder"])
    assert second == {"history.parquet", "predictions.parquet"} == first - {MODEL_FILE}
    assert runs["sha256"].notna().tolist() == [True, False]
    every_second = torch.cat(list(data.features.seconds(("picture", "motion"))))
    model = load_model(tmp_path / runs["folder"][0] / MODEL_FILE)
    torch.testing.assert_close(model.layout.mean, every_second.mean(dim=0))


def test_a_method_of_the_users_is_cross_validated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("nearest_mean.py").write_text(NEAREST_MEAN)
    data = planted(tmp_path / "features", [3, 3, 3])
    runs, _ = train(data, tmp_path, methods=["nearest_mean"], task=TASK, section=section_with())
    assert len(predictions(runs["folder"][0])) == len(LABELS)
    assert accuracies(runs)["nearest_mean"] > 0.9


@pytest.mark.parametrize(
    ("picture", "motion", "one_frame"),
    [([0, 0, 0], 3, 0.5), ([3, 0, 3], 0, 0.5), ([0, 4, 0], 0, 1)],
    ids=["motion alone", "the other frames", "the middle frame"],
)
def test_one_frame_knows_only_what_the_middle_picture_shows(tmp_path, picture, motion, one_frame):
    runs = train_stage(planted(tmp_path / "features", picture, motion), tmp_path)
    scores = accuracies(runs)
    # Chance on 120 rows has a standard deviation of 0.046.
    assert scores["one_frame"] == pytest.approx(one_frame, abs=0.12)
    assert scores["manner_probe"] > 0.9


def test_one_frame_needs_a_still_stream_and_is_never_saved(tmp_path):
    plain = TASK.model_copy(update={"folds": None})
    data = planted(tmp_path / "file", [3] * 3, task=plain, still={"network": "file", "still": True})
    runs = train_stage(data, tmp_path / "still", plain, ["linear_probe"])
    assert accuracies(runs)["one_frame"] > 0.9
    assert choose_run(Saved(), runs, data.split)["method"] == "linear_probe"
    with pytest.raises(UserError, match="No method was trained"):
        choose_run(Saved(), runs[:1], data.split)

    data = planted(tmp_path / "i3d", [3] * 3, task=plain, still={"network": "i3d_rgb"})
    left_out = records(train_stage(data, tmp_path / "moving", plain))[0]
    assert (left_out["title"], left_out["folder"]) == ("One frame", None)
    assert left_out["note"].startswith("Left out, since no stream sees a single still frame")


def test_streams_are_compared_under_any_method(tmp_path):
    ablations = Ablations(regime="100%", streams=[["picture"], ["motion"]])
    task = TASK.model_copy(update={"ablations": ablations})
    data = planted(tmp_path / "features", [0, 0, 0], motion=3)
    scores = accuracies(train_stage(data, tmp_path, task, ["manner_probe", "supervised"]))
    for method in ("manner_probe", "supervised"):
        assert scores[f"{method}.streams=motion"] > 0.9
        assert scores[f"{method}.streams=picture"] < 0.65


@pytest.mark.parametrize(
    ("named", "compared"), [(None, ["pseudo_adverbs"]), (["regada", "tcl"], ["regada", "tcl"])]
)
def test_streams_are_compared_under_pseudo_adverbs_unless_methods_are_named(
    tmp_path, named, compared
):
    methods = ["regada", "tcl", "pseudo_adverbs"]
    ablations = Ablations(regime="50%", streams=[["b"]], methods=named)
    task = HALF.model_copy(update={"ablations": ablations, "methods": methods})
    planner = Planner(task, task_data(tmp_path, LABELS, task).outline, LEARNING, views_alone=False)
    runs = planner.runs([find_method(name, TRAIN) for name in methods], TRAIN, SETTINGS)
    variants = {run.method.name: run for run in runs if run.setting}
    assert list(variants) == compared
    for name, run in variants.items():
        assert (run.streams, bool(run.why_left_out)) == (("b",), name == "tcl")


def save(data, runs, method, out):
    run = choose_run(Saved(method=method), runs, data.split)
    saver = Saver("task", data, run, find_method(method, TRAIN), SETTINGS)
    lexicon = load_lexicon(ROOT / "data/lexicon.yaml")
    return saver, saver.save({"picture": {}, "motion": {}}, Text(encoder="glove"), lexicon, out)


@pytest.mark.parametrize("method", ["manner_probe", "supervised"])
def test_the_saved_model_is_calibrated_on_the_held_out_predictions(tmp_path, method):
    confidence = {}
    for motion in (0, 3):
        out = tmp_path / str(motion)
        data = planted(out / "features", [0, 0, 0], motion)
        saver, model = save(data, train_stage(data, out, methods=[method]), method, out / "saved")
        assert model.calibration_rows == len(LABELS)
        assert sum(sum(counts.values()) for counts in model.labels.values()) == len(LABELS)
        _, rows, means, _ = zip(*saver.reliability(model), strict=True)
        assert sum(rows) == len(LABELS)
        confidence[motion] = np.average(means, weights=rows)
    assert confidence[0] < 0.6
    assert confidence[3] > 0.9


def test_a_fold_has_no_part_in_the_calibration_that_it_checks(tmp_path):
    """One fold is all right and the other all wrong, so only the wrong one can look confident."""
    task = TASK.model_copy(update={"folds": 2})
    data = planted(tmp_path / "features", [0, 0, 0], 3, task)
    runs = train_stage(data, tmp_path, task)
    table = predictions(runs["folder"][2])
    flips = np.where(data.split.query("role == 'test'")["fold"] == 1, -1, 1)
    scores = np.array(table["scores"].to_list()) * flips[:, None]
    flipped = PREDICTIONS.completed(table.assign(scores=scores.tolist()))
    PREDICTIONS.write(flipped, Path(runs["folder"][2], "predictions.parquet"))
    saver, model = save(data, runs, "manner_probe", tmp_path / "saved")
    bands = {name: (rows, right) for name, rows, _, right in saver.reliability(model)}
    assert bands["50 to 60%"] == (60, 1)
    assert bands["90 to 100%"][1] == 0


def test_five_labels_of_each_adverb_and_one_action_give_a_model(tmp_path):
    task = TASK.model_copy(update={"folds": 5})
    few = labels({("a0", 0): 5, ("a0", 1): 5})
    data = planted(tmp_path / "features", [0, 0, 0], 3, task, annotations=few)
    runs = train_stage(data, tmp_path, task)
    assert accuracies(runs)["manner_probe"] == 1
    _, model = save(data, runs, "manner_probe", tmp_path / "saved")
    assert 0.5 < model.trusts[0] < 0.9


def test_a_saved_model_is_familiar_with_footage_that_only_its_test_rows_show(tmp_path):
    rows = labels({("a0", 0): 20, ("a0", 1): 20}, split=["train", "test"] * 20)
    planted(tmp_path, [0, 0, 0], 3, annotations=rows)
    writer = ShardWriter(tmp_path, "picture", {"network": "image_model"})
    random = np.random.default_rng(0)
    for clip_id in rows["clip_id"][1::2]:  # They were filmed in another place.
        writer.add(("source", clip_id), random.standard_normal((3, 8), np.float32) + 10)
    writer.finish()
    split, antonyms = build_split("task", TASK, rows, status_of(rows), None)
    data = TaskData(split, antonyms, ACTION_VECTORS.of([("a0", [1.0])]), tmp_path)
    save(data, train_stage(data, tmp_path / "runs"), "manner_probe", tmp_path / "saved")
    places = [torch.tensor([[place] * 8 + [3.0] + [0] * 7]) for place in (0, 10, 30)]
    assert SavedModel(tmp_path / "saved").are_familiar(places) == [True, True, False]


def test_choosing_the_saved_run_needs_no_torch():
    code = "import sys, pipeline.inference.choice; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


def test_every_method_copes_with_folds_that_lack_an_adverb_or_action_only_rows(tmp_path):
    task = TASK.model_copy(update={"folds": 5})
    rows = labels({("a0", 0): 3, ("a0", 1): 3, ("a1", 2): 1}, video_id=list("xxxyyyy"))
    rows.loc[0, ["adverb", "antonym"]] = None
    data = task_data(tmp_path, rows, task)
    assert [len(fold["action_only"]) for fold in data.folds["100%"]] == [1, 0]
    runs, _ = train(data, tmp_path, methods=list(METHODS), task=task)
    assert runs["method"].tolist() == list(METHODS)
    for folder in runs["folder"]:
        scores = np.array(predictions(tmp_path / folder)["scores"].to_list())
        assert scores.shape == (6, 4)
        assert np.isfinite(scores).all()
