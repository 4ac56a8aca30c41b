"""The manual's own stream and method, added to a study as its pages say, through real DVC."""

import json
import re
import shutil

import pytest
from ruamel.yaml import YAML

from pipeline.config.sections import read_yaml
from tests.conftest import ROOT
from tests.studies.test_own_study import FAST, SLOW, film
from tests.studies.test_reader import run_examples
from tests.study import Study, stages_run

pytestmark = pytest.mark.dvc
AFTER_TRAINING = {"evaluate@seen", "save", "report"}


def example(page, language):
    text = (ROOT / "docs/how-to" / page).read_text()
    return re.search(rf"```{language}\n(.*?)```", text, re.DOTALL)[1]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp("extensions")
    labels = "file,action,adverb\n"
    for n in range(20):
        film(root / f"footage/{n}.mp4", [SLOW, FAST][n % 2] + n / 500, seconds=1)
        labels += f"{n}.mp4,pan,{['slowly', 'quickly'][n % 2]}\n"
    (root / "footage/labels.csv").write_text(labels)
    (root / "words.txt").write_text("pan 1 0 0\nquickly 0 1 0\nslowly 0 0 1\n")
    study = Study.from_wheel(root, f"--preset own --clips {root}/footage")
    study.write("brightness.py", example("add-a-stream.md", "python"))
    study.write("nearest_mean.py", example("add-a-method.md", "python"))
    stream = YAML(typ="safe").load(example("add-a-stream.md", "yaml"))["streams"]["brightness"]
    method = YAML(typ="safe").load(example("add-a-method.md", "yaml"))["train"]["nearest_mean"]
    methods = ["pseudo_adverbs", "nearest_mean", "manner_probe"]
    schedule = {"methods": methods, "epochs": 2, "learning_rate": 0.01}
    task = {"kind": "seen_compositions", "datasets": ["own"], "labelled": [0.7, 1], "folds": 3}
    study.set_params(
        streams={"motion": {}, "brightness": stream},
        text={"encoder": str(root / "words.txt")},
        tasks={"seen": task},
        warmup={"epochs": 1, "learning_rate": 0.01, "action_only": False},
        train=schedule | {"nearest_mean": method},
        saved={"method": "nearest_mean"},
    )
    study.video = root / "footage/1.mp4"
    study.run("adverbs doctor")
    study.run("dvc repro")
    study.commit()
    return study


def winner(output):
    return json.loads(output)["pairs"][0]["winner"]


def test_the_stages_and_the_commands_use_both_files(study):
    assert study.json("reports/metrics.json")["seen"]["70%"]["nearest_mean"]["accuracy"] > 80
    assert winner(study.run(f"adverbs predict {study.video} --guess --json")) == "quickly"
    study.run(f"adverbs extract {study.video} --out ../arrays --stream brightness --per-clip")
    assert (study.root.parent / "arrays/1_brightness.npy").exists()
    assert "nearest_mean.py" in (study.root / "models/saved/README.md").read_text()


def test_the_examples_of_the_python_api_run_on_this_cross_validated_study(study):
    tested = run_examples(study.root)["tested"]
    assert (len(tested), tested["clip_id"].nunique(), tested["fold"].nunique()) == (20, 20, 3)


def test_a_copied_model_names_its_files_and_runs_none_from_its_own_folder(study, tmp_path):
    model = shutil.copytree(study.root / "models/saved", tmp_path / "model")
    files = [study.root / "brightness.py", study.root / "nearest_mean.py"]
    copies = [shutil.copy(file, model) for file in files]
    shutil.copy(study.root / "params.yaml", model)
    predict = f"adverbs predict {study.video} --model {model} --guess --json"
    for place, trusted in [(tmp_path, []), (model, []), (tmp_path, copies)]:
        variable = "ADVERBS_EXTENSIONS=" + ":".join(trusted)
        assert "needs the Python file" in Study(place).run(f"env {variable} {predict}", fails=True)
    variable = "ADVERBS_EXTENSIONS=" + ":".join(map(str, files))
    assert winner(Study(tmp_path).run(f"env {variable} {predict}")) == "quickly"


def test_a_change_reruns_only_the_stages_that_use_it(study):
    def training_and_extraction():
        ran = stages_run(study.run("dvc repro"))
        return ran - {"check", "watch"} - AFTER_TRAINING

    study.edit("nearest_mean.py", "import ", "import math\nimport ")
    assert training_and_extraction() == {"train@seen"}

    train = read_yaml(study.root / "params.yaml")["train"]
    study.set_params(train=train | {"nearest_mean": train["nearest_mean"] | {"shrinkage": 0.3}})
    assert training_and_extraction() == {"train@seen"}

    stored = set((study.root / ".store/features").iterdir())
    study.edit("brightness.py", "import ", "import math\nimport ")
    ran = training_and_extraction()
    assert "features" in ran
    assert not ran & {"captions@own", "mine", "filter", "download@own", "embed"}
    assert len(set((study.root / ".store/features").iterdir()) - stored) == 1
