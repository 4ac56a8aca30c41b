"""Nothing of the user's is overwritten, and a mishap gets a sentence and no traceback."""

import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest

from pipeline.cli import extract, mine
from pipeline.compute import isolation
from pipeline.compute.jobs import TRAINING_CODE
from pipeline.config.params import Dataset, load_params
from pipeline.doctor.checks import StudyCheck
from pipeline.doctor.input_paths import outputs, refuse_inputs_among_outputs
from pipeline.errors import UserError
from pipeline.features.store import FeatureStore
from pipeline.features.streams import open_streams
from pipeline.features.views import View
from pipeline.storage import assets
from pipeline.video.decode import read_video_info
from tests import videos
from tests.conftest import ROOT
from tests.datasets.test_label_tables import HEADER, fill
from tests.studies.test_dag import closure
from tests.study import Study

ADVERBS = [sys.executable, "-m", "pipeline.cli"]


@pytest.fixture
def footage(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    videos.write(tmp_path / "foot/a.mp4", videos.panning(1, 25, 0.1, 64))
    return fill(tmp_path / "foot", {"labels.csv": HEADER + "a.mp4,fold,gently"})


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_mine_never_writes_over_an_input(footage, tmp_path):
    (tmp_path / "link").symlink_to(footage)
    before = contents(footage)
    for source in (footage, tmp_path / "link", footage / "labels.csv"):
        with pytest.raises(UserError, match="is an input"):
            mine.run([source], footage / "labels.csv", [], None, "en_core_web_sm", 20, None)
    assert contents(footage) == before


@pytest.mark.parametrize(
    ("name", "per_clip"),
    [
        ("status.csv", True),
        ("manifest.json", False),
        ("motion.json", True),
        ("a_motion.npy", True),
        ("motion/00000.npy", False),
    ],
)
def test_extract_never_writes_among_its_inputs_or_over_a_users_file(
    footage, tmp_path, name, per_clip
):
    out = fill(tmp_path / "out", {name: "[1]"})
    before = contents(tmp_path)
    for place, message in [
        (footage, "lies in --out"),
        (tmp_path, "lies in --out"),
        (out, "would be overwritten"),
    ]:
        with pytest.raises(UserError, match=message):
            extract.run([footage], place, ["motion"], [], per_clip, None)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("place", "message"),
    [
        *(
            (place, "lies in")
            for place in ("data/published/foot", "data/features", "models/saved/x", "link/foot")
        ),
        *((place, "holds the output") for place in (".", "..", "data")),
    ],
)
def test_footage_may_not_lie_in_an_output_or_around_one(tmp_path, monkeypatch, place, message):
    monkeypatch.chdir(fill(tmp_path, {"data/published/foot/a.mp4": ""}))
    (tmp_path / "link").symlink_to("data/published")
    params = load_params(ROOT / "params.yaml")
    refuse_inputs_among_outputs(params)
    params.datasets["own"] = Dataset(captions="labels.csv", clips=place)
    with pytest.raises(UserError, match=f"datasets.own.clips .* {message}"):
        refuse_inputs_among_outputs(params)


def test_every_output_of_the_dag_is_guarded():
    from dvc.repo import Repo

    guarded = [ROOT / output for output in outputs(load_params(ROOT / "params.yaml"))]
    with Repo(str(ROOT)) as repo:
        written = [ROOT / out.def_path for out in repo.index.outs]
    assert [out for out in written if not any(map(out.is_relative_to, guarded))] == []


def test_files_in_data_published_survive_and_paths_in_a_study_stay_relative(tmp_path):
    study = Study.cloned(tmp_path / "study")
    mine_file = (
        fill(study.root, {"data/published/foot/a.mp4": "", "foot/labels.csv": HEADER})
        / "data/published/foot/a.mp4"
    )
    assert "lies in" in study.run("adverbs preset own --clips data/published/foot", fails=True)
    fill(study.root, {"data/fingerprints/adverbs/published.json": "{}"})
    assert "Move your files" in study.run("dvc repro -s fetch", fails=True)
    assert mine_file.exists()
    study.run(f"adverbs preset own --clips {study.root}/foot")
    dataset = load_params(study.root / "params.yaml").datasets["own"]
    assert (dataset.clips, dataset.captions, dataset.sheets) == ("foot", "foot", ["labels.csv"])


@pytest.mark.parametrize(
    ("labels", "change", "message"),
    [
        ("a.mp4,fold,gently\ncopy.mp4,fold,firmly", {}, "leaves 1 to divide"),
        ("a.mp4,fold,gently\na.mp4,fold,firmly", {}, "Keep one"),
        ("a.mp4,fold,", {}, "has an adverb"),
        ("gone.mp4,fold,gently", {}, "gone.mp4 (labels.csv, row 2) is not in"),
        ("junk.mp4,fold,gently", {}, "can be read"),
        ("a.mp4,crease,gently", {}, "no vector for crease"),
        ("a.mp4,fold,gently", {"streams": {"vgg": {"kind": "imported"}}}, "no file like a.npy"),
        ("a.mp4,fold,gently", {"streams": {"i3d_rgb": {"weights": "words.txt"}}}, "words.txt"),
        ("a.mp4,fold,gently", {"saved": {"method": "tcl"}}, "saved.method"),
    ],
)
def test_what_would_fail_later_fails_the_checks(footage, tmp_path, labels, change, message):
    shutil.copy(footage / "a.mp4", footage / "copy.mp4")
    fill(
        tmp_path, {"foot/labels.csv": HEADER + labels, "foot/junk.mp4": "", "words.txt": "fold 1 2"}
    )
    shutil.copy(ROOT / "params.yaml", tmp_path)
    own = {
        "demo": {},
        "zero_shot": {},
        "datasets": {"own": {"captions": "foot", "clips": "foot"}},
        "filter": {"lexicon": str(ROOT / "data/lexicon.yaml"), "min_uses": 1, "min_actions": 1},
        "streams": {"motion": {}},
        "views": {"stream": None, "draws": 1, "alone": True},
        "text": {"encoder": "words.txt"},
        "tasks": {
            "seen": {
                "kind": "seen_compositions",
                "datasets": ["own"],
                "labelled": [1],
                "methods": ["supervised"],
            }
        },
    }
    Study(tmp_path).set_params(**own | change)
    assert message in " ".join(item.detail for item in StudyCheck(load_params()).missing)


def test_a_readme_changes_no_models_identity_and_earlier_features_still_count(tmp_path):
    folder = shutil.copytree(assets.hub_model("facebook/dinov2-small", ""), tmp_path / "model")

    def view():
        return View(open_streams({"image_model": {"model": str(folder)}})["image_model"])

    plain = view().identity
    fill(folder, {"README.md": "", "notes.txt": "", ".cache/lock": "", "results.json": ""})
    assert view().identity == plain
    earlier = FeatureStore(as_released := view().earlier_identity)
    earlier.add("clip", np.ones((1, 2), "f"))
    earlier.save()
    assert as_released != plain
    assert "clip" in FeatureStore(plain, as_released)
    assert view().identity_like(as_released) == as_released
    (folder / "model.safetensors").write_bytes(b"other")
    assert view().identity != plain
    assert view().identity_like(as_released) != as_released


def test_a_runs_key_covers_all_the_code_that_computes():
    imported = {
        file.relative_to(ROOT / "pipeline").as_posix()
        for file in closure(ROOT / "pipeline/learning/jobs.py")
        if "stages" not in file.parts
    }
    unkeyed = {name for name in imported if not name.startswith(TRAINING_CODE)}
    # These read, write and check. What they give is in the key by value.
    readers = ("__init__.py", "errors.py", "paths.py", "config/", "storage/")
    readers += ("features/shards.py", "features/identity.py", "features/arrays.py")
    readers += ("features/rules/linear.py",)
    assert {name for name in unkeyed if not name.startswith(readers)} == set()


@pytest.mark.skipif(sys.platform != "linux", reason="The limit is Linux's")
def test_decoders_start_when_no_large_pipe_is_left(footage, monkeypatch):
    import fcntl

    def refuse(*_):
        raise PermissionError(
            1, "Operation not permitted"
        )  # As past /proc/sys/fs/pipe-user-pages-soft.

    isolation.close_idle()
    monkeypatch.setattr(fcntl, "fcntl", refuse)
    assert read_video_info(footage / "a.mp4") == (1, 80, 64)


def run_adverbs(*words, **options):
    done = subprocess.run(
        [*ADVERBS, *map(str, words)], cwd=ROOT, stderr=subprocess.PIPE, text=True, **options
    )
    assert done.returncode
    assert "Traceback" not in done.stderr
    assert "Exception ignored" not in done.stderr
    return done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="It needs /dev/full and /proc")
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_full_disk_a_closed_pipe_and_an_unwritable_folder(footage, monkeypatch, unbuffered):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    rows = "clip_id,clustered_action,clustered_adverb\na,fold,in"
    split = fill(
        footage, {"train.csv": rows, "test.csv": rows, "antonyms.csv": "adverb,antonym\nin,out"}
    )
    reader, writer = os.pipe()
    os.close(reader)
    with open("/dev/full", "w") as full, os.fdopen(writer, "w") as closed:  # noqa: PTH123
        assert "No space left" in run_adverbs("audit", split, stdout=full)
        assert run_adverbs("audit", split, stdout=closed) == ""
    assert "Cannot write in /proc" in run_adverbs(
        "mine", footage / "labels.csv", "--out", "/proc/pairs.csv"
    )


def test_ctrl_c(tmp_path):
    os.mkfifo(waiting := tmp_path / "waiting.csv")  # Reading it never ends.
    command = [*ADVERBS, "verify", waiting]
    # A background job ignores Ctrl-C, and its children would too, unless it has a handler.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with (
        subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as process,
        waiting.open("w"),
    ):
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1].strip() == "Interrupted. Finished work is kept."
    assert process.returncode == -signal.SIGINT
