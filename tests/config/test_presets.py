import pytest
from ruamel.yaml import YAML

from pipeline.config.params import load_params
from pipeline.config.sections import read_yaml
from pipeline.features.streams import STREAMS
from pipeline.inference.search import Index
from pipeline.storage.schemas import ANNOTATIONS
from pipeline.storage.tables import kept
from tests.conftest import ROOT
from tests.study import Study


@pytest.fixture
def study(tmp_path):
    return Study.cloned(tmp_path / "study")


@pytest.mark.parametrize("name", ["paper", "paper-features"])
def test_a_preset_gives_a_small_dag_and_can_be_undone(study, name):
    before = (study.root / "params.yaml").read_text()
    study.run(f"adverbs preset {name}")
    params = load_params(study.root / "params.yaml")
    assert (params.tau, params.train.epochs, len(params.tasks)) == ([0.6], 800, 5)
    assert {stream.get("kind", key) for key, stream in params.streams.items()} <= set(STREAMS)
    beside = study.root.with_name("study-sources")
    assert (beside / "VATEX_Adverbs").samefile(params.datasets["vatex"].clips)
    assert 30 < len(study.run("dvc stage list --name-only").split()) < 60
    assert (study.root / "params.1.bak").read_text() == before
    study.run("adverbs preset demo")
    assert read_yaml(study.root / "params.yaml") == read_yaml(ROOT / "params.yaml")


def test_the_mine_preset_reads_raw_captions_with_the_published_clusters(study, real_data):
    published, captions = real_data / "published/PseudoAdverbs", study.root / "raw"
    study.run(f"adverbs preset mine --published {published} --captions {study.root / 'data'}")
    assert len(study.run("dvc stage list --name-only").split()) < 60
    captions.write_text(
        "clip_id,caption\na,He speaks outside.\nb,He talks indoors.\nc,He talks merrily.\n"
    )
    params = read_yaml(study.root / "params.yaml")
    assert params["datasets"]["msrvtt"]["captions"] == "data/msrvtt"
    study.set_params(
        datasets={
            name: {"format": "table", "captions": "raw", "clips": "data"}
            for name in params["datasets"]
        },
        filter=params["filter"] | {"min_uses": 1, "min_actions": 1},
    )
    for stage in ["fetch", *(f"captions {name}" for name in params["datasets"]), "mine", "filter"]:
        study.run(f"python -m stages.{stage}")
    rows = kept(ANNOTATIONS.read(study.root / "data/annotations.parquet")).query(
        "dataset == 'vatex'"
    )
    assert list(rows[["action", "adverb", "antonym"]].itertuples(index=False)) == [
        ("talk", "outdoor", "indoor"),
        ("talk", "indoor", "outdoor"),
    ]


@pytest.mark.parametrize(
    ("name", "stage"),
    [("edits", "edit@edited"), ("field", "train@air"), ("zero-shot", "recognise@own")],
)
def test_other_presets_give_their_stages(study, name, stage):
    study.run(f"adverbs preset {name}")
    assert stage in study.run("dvc stage list --name-only").split()


def test_params_without_the_optional_settings_still_work(study):
    params = read_yaml(study.root / "params.yaml")
    del params["zero_shot"], params["saved"]
    del params["edits"], params["ray"], params["filter"]["clusters"], params["train"]["regada"]
    YAML().dump(params, study.root / "params.yaml")
    assert load_params(study.root / "params.yaml").train.regada.epochs == 2000
    assert "changed deps" in study.run("dvc status")


def test_a_misspelt_preset_changes_nothing(study):
    assert "Did you mean 'paper'" in study.run("adverbs preset papr", fails=True)
    assert study.run("git status --porcelain") == ""


@pytest.mark.dvc
def test_real_arrays_import_and_train_on_a_split_of_our_own(study, real_data):
    study.run(f"adverbs preset paper-features --published {real_data}/published/PseudoAdverbs")
    clips = str(real_data / "features/msrvtt_vgg128")
    study.set_params(
        datasets={
            "msrvtt": {
                "format": "annotations",
                "captions": "data/published/datasets/MSR-VTT_Adverbs",
                "clips": clips,
            }
        },
        streams={"vgg": {"kind": "imported"}},
        views={"stream": "vgg", "draws": 1, "alone": True},
        text={"encoder": "sentence-transformers/all-MiniLM-L6-v2"},
        tasks={
            "own": {
                "kind": "seen_compositions",
                "datasets": ["msrvtt"],
                "labelled": [0.5],
                "test": 0.4,
            }
        },
        warmup={"epochs": 1, "learning_rate": 0.001, "action_only": False},
        train={
            "epochs": 2,
            "learning_rate": 0.001,
            "methods": ["supervised", "fixmatch", "pseudo_adverbs"],
        },
    )
    study.run("dvc repro")
    assert study.json("reports/counts.json")["clips"] == {
        "read": 1432,
        "not_in_folder": 1282,
        "kept": 150,
    }
    metrics = study.json("reports/metrics.json")["own"]
    assert metrics["clips_obtained"] == round(100 * 150 / 1432, 2)
    assert set(metrics["50%"]) == {"blind", "supervised", "pseudo_adverbs"}
    summary = (study.root / "reports/summary.md").read_text()
    assert "FixMatch: Left out, since the vgg features are imported" in summary
    assert "which it cannot extract" in study.run(
        f"adverbs predict {real_data}/videos/awkward", fails=True
    )
    assert Index.of_study(study.root).search("talk").hits[0].clip_id.startswith("video")
    assert r"1,824 \[paper: 1,824\]" in summary
