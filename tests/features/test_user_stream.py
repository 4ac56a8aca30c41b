"""A user's own stream, as docs/how-to/add-a-stream.md describes it."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from ruamel.yaml import YAML

from pipeline import paths
from pipeline.cli import extract as extract_command
from pipeline.config.params import load_params
from pipeline.errors import UserError
from pipeline.features import extract
from pipeline.features.recorded import record_streams, reopen_streams
from pipeline.features.shards import read_features
from pipeline.features.streams import open_streams
from pipeline.storage.files import file_sha256
from pipeline.storage.schemas import CLIPS
from pipeline.video.clips import whole_clip
from stages import class_features, features
from tests import videos
from tests.conftest import ROOT
from tests.streams import documented_example

SOURCE, PARAMS = documented_example()
FILE = Path("brightness.py")
MODEL = Path("model")


def set_streams(streams):
    params = YAML().load(ROOT / paths.PARAMS_FILE)
    params["streams"] = params["zero_shot"]["toys"]["streams"] = streams
    params["views"]["stream"] = None
    for task in params["tasks"].values():
        task.pop("ablations", None)
    YAML().dump(params, paths.PARAMS_FILE)


@pytest.fixture(autouse=True)
def clips(tmp_path, monkeypatch):
    """Makes a study with the example, and one clip: a dark second and then a bright one."""
    monkeypatch.chdir(tmp_path)
    paths.PRESETS_DIR.mkdir(parents=True)
    FILE.write_text(SOURCE)
    set_streams(PARAMS["streams"])
    images = [np.full((64, 80, 3), level, np.uint8) for level in [10] * 25 + [240] * 25]
    video = videos.write(tmp_path / "in/a.mp4", images)
    return CLIPS.of([{"dataset": "in", "clip_id": "a"} | whole_clip(video)])


@pytest.fixture
def extracted_views(monkeypatch):
    """Collects the names of the views that are extracted."""
    names = []
    original = extract.extract_clips

    def noting(views, jobs):
        names.extend(name for job in jobs for name in job.views)
        return original(views, jobs)

    monkeypatch.setattr(extract, "extract_clips", noting)
    return names


def write(clips, out, streams=PARAMS["streams"]):
    extract.write_features(clips, open_streams(streams), Path(out))


def check_histograms(folder):
    (rows,) = read_features(folder / "brightness", [("in", "a")])
    assert (rows.shape, rows.argmax(axis=1).tolist()) == ((2, 8), [0, 7])


def test_the_example_runs_in_both_stages_and_in_the_command(clips):
    params = load_params()
    for number, dataset in enumerate(params.datasets):
        CLIPS.write(clips[:0] if number else clips, paths.clips_file(dataset))
    features.main(params)
    check_histograms(paths.FEATURES_DIR)
    CLIPS.write(clips, paths.ZeroShotPaths("toys").clips_file)
    class_features.main(params, "toys")
    check_histograms(paths.ZeroShotPaths("toys").features_dir)
    extract_command.run([Path("in")], Path("out"), ["brightness"], [], False, None)
    check_histograms(Path("out"))


def test_an_edit_extracts_that_stream_alone_and_a_move_nothing(clips, extracted_views):
    streams = {"motion": {}, "brightness": {"file": "brightness.py", "bins": 8}}
    write(clips, "first", streams)
    extracted_views.clear()
    FILE.rename("moved.py")
    streams["brightness"]["file"] = "moved.py"
    write(clips, "first", streams)
    assert extracted_views == []
    Path("moved.py").write_text(SOURCE.replace("[::4]", "[::2]"))
    write(clips, "edited", streams)
    assert extracted_views == ["brightness"]
    streams["brightness"]["bins"] = 4
    write(clips, "other_setting", streams)
    assert extracted_views == ["brightness"] * 2


def test_a_stream_can_load_a_network_and_add_to_its_identity(clips):
    FILE.write_text(
        SOURCE.replace("return np.array(rows)", "return self.gain * np.array(rows)")
        + "\n    def __init__(self, settings, key):"
        + "\n        super().__init__(settings, key)"
        + "\n        self.identity['weights'] = ('abc', 1)"
        + "\n    def load(self):"
        + "\n        self.gain = 2\n"
    )
    for _ in range(2):  # The second run compares the identity with its stored copy.
        write(clips, "out")
    assert read_features(Path("out/brightness"), [("in", "a")])[0].sum() == 4
    record = record_streams(PARAMS["streams"], Path("out"))
    assert record["identities"]["brightness"]["weights"] == ["abc", 1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bins": 0}, "streams.brightness.bins: Input should be greater than 0"),
        ({"bin": 8}, "Did you mean 'bins'"),
        ({"kind": "motion"}, "both `file` and `kind`"),
        ({"file": "absent.py"}, "streams.brightness.file is 'absent.py'"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(UserError, match=re.escape(message)):
        open_streams({"brightness": PARAMS["streams"]["brightness"] | settings})


def test_settings_of_a_plain_class_are_refused():
    FILE.write_text(SOURCE.replace("Settings(Section)", "Settings"))
    with pytest.raises(UserError, match="Settings must be a subclass of Section"):
        open_streams(PARAMS["streams"])


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ("np.ones(len(rows))", "the shape (1,) for 1 snippets"),
        ("np.ones((3, 8))", "the shape (3, 8) for 1 snippets"),
        ("np.ones((1, 0))", "the shape (1, 0)"),
        ("None", "the shape ()"),
        ("[['dark']]", "something that is not an array of numbers"),
        ("np.ones((1, 1 + rows[0].argmax()))", "rows of"),
        ("np.array(rows) * np.nan", "NaN or infinity"),
    ],
)
def test_a_bad_result_stops_the_run_and_names_the_file(clips, result, message):
    FILE.write_text(SOURCE.replace("np.array(rows)", result) + "    snippets_per_call = 1\n")
    with pytest.raises(UserError, match=re.escape(f"brightness.py returned {message}")):
        write(clips, "out")


@pytest.fixture
def record(clips):
    write(clips, "out")
    MODEL.mkdir()
    settings = PARAMS["streams"]["brightness"] | {"file": str(FILE.absolute())}
    return record_streams({"brightness": settings}, Path("out"))


def test_a_model_finds_its_file_in_the_params_or_the_environment(record, monkeypatch):
    assert record["streams"]["brightness"]["file"] == "brightness.py"
    (view,) = reopen_streams(**record, model_folder=MODEL).values()
    assert view.identity == record["identities"]["brightness"]
    paths.PARAMS_FILE.unlink()
    monkeypatch.setenv("ADVERBS_EXTENSIONS", str(FILE.rename("renamed.py")))
    assert list(reopen_streams(**record, model_folder=MODEL)) == ["brightness"]


def test_a_model_never_runs_a_file_that_the_user_has_not_named(record, monkeypatch):
    FILE.write_text("open('was_run', 'w').close()\n" + SOURCE)
    shutil.copy(FILE, MODEL)
    with pytest.raises(UserError, match=r"needs the Python file brightness\.py"):
        reopen_streams(**record, model_folder=MODEL)  # The file has been edited since.
    record["identities"]["brightness"]["file_sha256"] = file_sha256(FILE)
    paths.PARAMS_FILE.unlink()
    monkeypatch.setenv("ADVERBS_EXTENSIONS", str(MODEL / FILE))
    for file in (FILE, MODEL / FILE):
        record["streams"]["brightness"]["file"] = str(file.absolute())
        with pytest.raises(UserError, match="needs the Python file"):
            reopen_streams(**record, model_folder=MODEL)
    assert not Path("was_run").exists()


def test_a_model_refuses_other_features_and_imported_ones(record):
    record["identities"]["brightness"]["decoder_version"] = 0
    with pytest.raises(UserError, match="trained on brightness features whose decoder_version"):
        reopen_streams(**record, model_folder=MODEL)
    with pytest.raises(UserError, match="imported rgb features"):
        reopen_streams({"rgb": {"kind": "imported"}}, {"rgb": {}}, MODEL)
