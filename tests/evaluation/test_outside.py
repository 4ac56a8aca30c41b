"""A task's test rows go out as a table, and another model's answers come back as a run."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipeline import paths
from pipeline.cli import export
from pipeline.config.params import load_params
from pipeline.datasets.captions.readers import read_dataset
from pipeline.doctor.checks import StudyCheck
from pipeline.doctor.dry_run import ready_annotations
from pipeline.errors import UserError
from pipeline.evaluation.outside import TaskQuestions
from pipeline.evaluation.sheet_score import score_table
from pipeline.mining.lexicon import load_lexicon
from pipeline.splits.build import build_split
from pipeline.storage import schemas
from pipeline.video.clips import obtain_clips
from tests import videos
from tests.conftest import ROOT
from tests.study import Study

FILES = paths.TaskPaths("seen")
PAIRS = [("slowly", "quickly"), ("gently", "firmly")]


def set_task(study, datasets=("a",), **settings):
    task = {"kind": "seen_compositions", "datasets": list(datasets), "labelled": [0.5, 1]}
    folders = {name: {"captions": f"../{name}", "clips": f"../{name}"} for name in datasets}
    study.set_params(datasets=folders, tasks={"seen": task | settings}, demo={}, zero_shot={})


def run_until_split():
    """The quick stages, as if every clip had features, and a training that has no runs."""
    params = load_params()
    captions = [read_dataset(dataset, name) for name, dataset in params.datasets.items()]
    annotations = ready_annotations(captions, load_lexicon(paths.LEXICON_FILE), params)
    schemas.ANNOTATIONS.write(annotations, paths.ANNOTATIONS_FILE)
    for name, dataset in params.datasets.items():
        clips = obtain_clips(annotations, name, dataset, params.download).clips
        schemas.CLIPS.write(clips, paths.clips_file(name))
    clips = schemas.CLIPS.read_all(map(paths.clips_file, params.datasets))
    status = schemas.FEATURE_STATUS.completed(clips)
    split, antonyms = build_split("seen", params.tasks["seen"], annotations, status, Path())
    schemas.SPLIT.write(split, FILES.split_file)
    schemas.ANTONYMS.write(antonyms, FILES.antonyms_file)
    for file in (FILES.fixed_runs_file, FILES.adaptive_runs_file):
        schemas.RUNS.write(schemas.RUNS.of([]), file)


def run_stage(*arguments):
    command = [sys.executable, "-m", f"stages.{arguments[0]}", *arguments[1:]]
    return subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(ROOT)}, text=True)


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Two datasets with the same names of files, and opposite labels."""
    videos.write(tmp_path / "video.mp4", videos.panning(0.2, 25, 0.1, 64))
    video = (tmp_path / "video.mp4").read_bytes()
    for name, flip in {"a": 0, "b": 1}.items():
        (tmp_path / name).mkdir()
        lines = ["file,action,adverb,person,split"]
        for n in range(24):
            (tmp_path / name / f"{n:03}.mp4").write_bytes(video + f"{name} {n}".encode())
            side = "test" if n < 12 else "train"
            lines += [f"{n:03}.mp4,cut,{p[(n + flip) % 2]},{name}{n // 2},{side}" for p in PAIRS]
        (tmp_path / name / "labels.csv").write_text("\n".join(lines))
    root = tmp_path / "study"
    (root / paths.PRESETS_DIR).mkdir(parents=True)
    for file in (paths.PARAMS_FILE, paths.LEXICON_FILE):
        shutil.copy(ROOT / file, root / file)
    monkeypatch.chdir(root)
    study = Study(root)
    set_task(study, predictions={"vlm": "vlm.csv"})
    return study


def exported(name="vlm.csv"):
    export.run("seen", Path(name))
    return pd.read_csv(name, dtype=str)


def test_a_filled_export_is_a_paired_run_with_the_accuracy_and_interval_of_score(study):
    run_until_split()
    table = exported()
    assert all(Path(file).is_file() for file in table["file"])
    table["adverb"] = table["option_1"].where(
        np.random.default_rng(0).random(24) < 0.5, table["option_2"]
    )
    table.assign(confidence="0.75")[3:].to_csv("vlm.csv", index=False)
    assert "vlm: It has no answer for 3 of the 24 test rows" in run_stage("evaluate", "seen")

    alone = score_table(Path("vlm.csv"), Path("../a/labels.csv"), paths.LEXICON_FILE, print)
    scores = schemas.SCORES.read(FILES.scores_file).query("method == 'vlm' and part == 'all'")
    assert set(scores["metric"]) == {"over_adverbs", "over_clips"}
    assert scores["shuffled"].isna().all()
    intervals = scores.query("metric == 'over_adverbs'")[["score", "low", "high"]].to_numpy()
    assert intervals == pytest.approx(np.array([alone.accuracy.with_interval(0.95)] * 2))
    gains = schemas.DIFFERENCES.read(FILES.differences_file).query("method == 'vlm'")
    assert gains["score"].tolist() == pytest.approx([alone.accuracy.value - 50] * 2)
    assert alone.accuracy.value != 50

    runs = schemas.RUNS.read(FILES.runs_file)
    assert runs[["regime", "title"]].to_numpy().tolist() == [["50%", "vlm"], ["100%", "vlm"]]
    assert runs["note"].str.contains("3 of the 24").all()
    predictions = schemas.PREDICTIONS.read(Path(runs["folder"][0], paths.PREDICTIONS_FILE))
    assert predictions["confidence"].dropna().tolist() == [0.75] * 21
    assert predictions["predicted"].isna().equals(predictions["confidence"].isna())


def test_the_export_is_the_same_whatever_the_answers_are(study, tmp_path):
    run_until_split()
    before = exported("before.csv")
    opposites = (tmp_path / "b/labels.csv").read_text().replace(",b", ",a")
    (tmp_path / "a/labels.csv").write_text(opposites)
    run_until_split()
    assert exported("after.csv").equals(before)
    assert len(before) == 24


@pytest.mark.parametrize("columns", [["file"], ["clip_id"], ["file", "clip_id"]])
def test_datasets_with_the_same_file_names_are_told_apart_on_another_machine(study, columns):
    set_task(study, ["a", "b"], predictions={"vlm": "vlm.csv"})
    run_until_split()
    table = exported()
    table["file"] = table["file"].str.replace(r".*/(./.*)", r"/gpu/host/\1", regex=True)
    labels = pd.concat(pd.read_csv(f"../{name}/labels.csv")[:24] for name in "ab")
    table["adverb"] = labels["adverb"].to_numpy().reshape(-1, 2)[:, ::-1].ravel()
    table[[*columns, "action", "adverb"]].to_csv("vlm.csv", index=False)
    questions = TaskQuestions.read("seen", load_params().tasks["seen"])
    runs = questions.outside_runs(load_lexicon(paths.LEXICON_FILE), FILES.outside_dir)
    predictions = schemas.PREDICTIONS.read(Path(runs["folder"][0], paths.PREDICTIONS_FILE))
    assert predictions["predicted"].tolist() == predictions["adverb"].tolist()
    assert len(predictions) == 48


def test_clips_that_have_only_features_go_out_and_come_back_by_their_ids(study):
    lines = Path("../a/labels.csv").read_text().splitlines()
    timed = [f"start,end,{lines[0]}", *(f"0,0.1,{line}" for line in lines[1:])]
    Path("../a/labels.csv").write_text("\n".join(timed))
    run_until_split()
    clips = schemas.CLIPS.read(paths.clips_file("a"))
    schemas.CLIPS.write(clips.assign(origin=None, path=None), paths.clips_file("a"))
    table = exported()
    assert list(table.columns[:3]) == ["start", "end", "clip_id"]
    table.assign(adverb=table["option_1"]).to_csv("vlm.csv", index=False)
    questions = TaskQuestions.read("seen", load_params().tasks["seen"])
    runs = questions.outside_runs(load_lexicon(paths.LEXICON_FILE), FILES.outside_dir)
    assert runs["note"].isna().tolist() == [True, True]


def test_export_never_overwrites_or_writes_where_dvc_deletes(study):
    with pytest.raises(UserError, match="Run `dvc repro split@seen` first"):
        exported()
    run_until_split()
    study.write("vlm.csv", "answers")
    for name, message in {"vlm.csv": "exists", "reports/scores/x.csv": "DVC deletes"}.items():
        with pytest.raises(UserError, match=message):
            exported(name)
    assert Path("vlm.csv").read_text() == "answers"


def test_a_changed_table_changes_only_its_own_fingerprint(study):
    def fingerprints(table):
        study.write("vlm.csv", table)
        run_stage("watch")
        return {f.name: json.loads(f.read_text()) for f in paths.FINGERPRINTS_DIR.rglob("*.json")}

    before, after = fingerprints("one"), fingerprints("two")
    assert [name for name in before if before[name] != after[name]] == ["predictions.json"]
    assert (paths.LINKS_DIR / "adverbs/tasks.seen.predictions.vlm").read_text() == "two"


@pytest.mark.parametrize(
    ("name", "path", "table", "message"),
    [
        ("vlm", "absent.csv", None, "tasks.seen.predictions.vlm is 'absent.csv', which does not"),
        ("vlm", "vlm.csv", "file,adverb\n000,slowly", "the header lacks action"),
        ("vlm", "reports/tables/vlm.csv", "", "DVC deletes that output"),
        ("blind", "vlm.csv", "file,action,adverb\n000,cut,slowly", "name of a method or baseline"),
        ("vlm", "../a/vlm.csv", "file,action,adverb\n000,cut,slowly", "also be read as labels"),
    ],
)
def test_the_doctor_finds_a_faulty_table(study, name, path, table, message):
    set_task(study, predictions={name: path})
    if table is not None:
        study.write(path, table)

    def faults():
        return "\n".join(item.detail for item in StudyCheck(load_params()).missing)

    if path.startswith("../a"):
        assert faults() == ""  # It lies beside labels.csv, which is read in its place.
        Path("../a/labels.csv").unlink()
    assert message in faults()
