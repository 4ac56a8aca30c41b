import json
import subprocess
import sys

import pandas as pd
import pytest

from pipeline.config.params import Params
from pipeline.config.sections import read_yaml
from pipeline.datasets import published
from pipeline.errors import UserError
from pipeline.evaluation.scores import Evaluator
from pipeline.reporting.dataset_table import dataset_table
from pipeline.reporting.quoted import DATASETS, quoted_score
from pipeline.splits.build import build_split
from pipeline.storage.schemas import RUNS, VERDICTS
from pipeline.storage.tables import kept
from tests.annotations import read_captions, status_of
from tests.conftest import ROOT
from tests.datasets.frames import tuples
from tests.server import serving

PAPER = Params(**read_yaml(ROOT / "params.yaml") | read_yaml(ROOT / "data/presets/paper.yaml"))
CLEAN = (
    "clip_id,start_time,end_time,caption,clustered_action,clustered_adverb\n"
    '-a,1.5,3,"Né, vite",null,on\n'
    "007,0,2,,cut,off\n"
)


@pytest.fixture(scope="module")
def root(real_data):
    return real_data / "published/PseudoAdverbs"


@pytest.fixture(scope="module")
def annotations(root):
    return pd.concat(
        [
            read_captions(
                root / dataset.captions.removeprefix("data/published/"), "annotations", name
            )
            for name, dataset in PAPER.datasets.items()
        ],
        ignore_index=True,
    )


def test_table_1_comes_out_as_in_the_paper(annotations):
    names = {name: dataset.captions.rpartition("/")[2] for name, dataset in PAPER.datasets.items()}
    assert set(names.values()) == set(DATASETS)
    cells = dataset_table(annotations, status_of(annotations), VERDICTS.of([]), names).cells
    counts = cells[cells["column"].isin(["Adverbs", "Actions", "Pairs", "Rows"])]
    new = counts[counts["row"] != "howto100m"]
    assert new["value"].to_list() == [34, 135, 1550, 14617, 18, 106, 464, 1824, 20, 114, 643, 3099]
    assert new["value"].equals(new["quoted"])


@pytest.mark.parametrize(
    ("task", "regime", "expected"),
    [
        ("vatex", "5%", {"labelled": 589, "action_only": 11193, "test": 2835}),
        ("vatex", "100%", {"labelled": 11782, "test": 2835}),
        ("howto100m", "100%", {"labelled": 5475, "test": 349}),
        ("compositions", "all_pairs", {"labelled": 6921 + 3469, "test": 3457}),
        ("to_msrvtt", "source", {"labelled": 10667 - 2, "action_only": 909, "test": 915}),
        ("to_activitynet", "target", {"labelled": 1553, "test": 1546}),
    ],
)
def test_the_splits_are_used_as_published(root, annotations, task, regime, expected):
    split, _ = build_split(task, PAPER.tasks[task], annotations, status_of(annotations), root)
    assert kept(split[split["regime"] == regime])["role"].value_counts().to_dict() == expected
    assert split.loc[split["role"] == "action_only", "adverb"].isna().all()
    if task in ("vatex", "howto100m"):  # The mean over fractions relies on this.
        by_regime = split[split["role"] == "test"].groupby("regime")
        tests = [tuples(rows.drop(columns="regime")) for _, rows in by_regime]
        assert all(test == tests[0] for test in tests)
    assert quoted_score(PAPER.tasks[task], regime, "supervised", "all") is not None


def test_our_own_unseen_compositions_keep_vatexs_words_on_both_sides(annotations):
    task = PAPER.tasks["compositions"].model_copy(update={"published": None})
    split, _ = build_split("t", task, annotations, status_of(annotations), None)
    half = kept(split[split["regime"] == "half_of_pairs"])
    labelled, test = (half[half["role"] == role] for role in ("labelled", "test"))
    assert labelled["adverb"].nunique() == test["adverb"].nunique() == 34
    rows = annotations[annotations["dataset"] == "vatex"]
    pair = rows["adverb"].where(rows["adverb"] < rows["antonym"], rows["antonym"])
    pair_counts = pair.groupby(rows["action"]).nunique()
    assert set(labelled["action"]) & set(test["action"]) == set(pair_counts.index[pair_counts > 1])


def test_adverbs_in_recipes_gives_its_authors_split_and_priors(root, tmp_path):
    field = Params(
        **read_yaml(ROOT / "params.yaml")
        | {
            key: value
            for key, value in read_yaml(ROOT / "data/presets/field.yaml").items()
            if key != "extends"
        }
    )
    published.fetch_published(str(root), tmp_path)
    rows = read_captions(tmp_path / "air", "annotations", "air")
    assert tuples(rows, "clip_id", "start_seconds", "action", "antonym")[0] == (
        "YbcQL_nBBdI_104-111",
        104.1,
        "stir",
        "quickly",
    )
    split, antonyms = build_split("air", field.tasks["air"], rows, status_of(rows), tmp_path)
    assert kept(split)["role"].value_counts().to_dict() == {"labelled": 5602, "test": 1401}
    evaluator = Evaluator(field.tasks["air"], antonyms, rows, field.evaluation)
    scores, _ = evaluator.evaluate(split, RUNS.of([]))
    blind = dict(tuples(scores[scores["part"] == "all"], "metric", "score"))
    assert blind["over_clips"] == pytest.approx(85.4, abs=0.05)  # As Moltisanti et al. report.
    assert (blind["map_w"], blind["map_m"]) == pytest.approx((65.7, 32.4), abs=0.05)
    assert quoted_score(field.tasks["air"], "100%", "supervised", "all") is None


def test_a_missing_clip_leaves_every_regime(root, annotations):
    clip = "5-xGskbsBgI_000055_000065"
    split, _ = build_split(
        "t", PAPER.tasks["vatex"], annotations, status_of(annotations, [clip]), root
    )
    assert set(tuples(split.dropna(subset="dropped"), "clip_id", "dropped")) == {(clip, "no_clip")}
    assert clip not in set(kept(split)["clip_id"])


def test_a_split_with_the_wrong_datasets_is_refused(root, annotations):
    task = PAPER.tasks["to_msrvtt"].model_copy(update={"target": ["activitynet"]})
    with pytest.raises(UserError, match="Name the datasets"):
        build_split("t", task, annotations, status_of(annotations), root)


def test_figures_are_quoted_only_for_the_papers_own_split_and_metric():
    task = PAPER.tasks["vatex"]
    assert quoted_score(task, "5%", "pseudo_adverbs", "all") == 63.9
    assert quoted_score(task, "5%", "tcl", "long_tail/adverbs, middle") == 74.6
    assert quoted_score(task, "5%", "pseudo_adverbs.thresholding=none", "all") == 61.1
    assert quoted_score(task, "10%", "pseudo_adverbs.thresholding=none", "all") is None
    for change in [{"published": None}, {"metric": "over_clips"}, {"labelled": [0.01, 0.02]}]:
        assert quoted_score(task.model_copy(update=change), "mean", "tcl", "all") is None


def test_the_pinned_checksums_are_those_of_the_published_files(root, tmp_path, monkeypatch):
    files = {}
    for source in published.SOURCES:
        clone = root / source.clone
        for path in clone.rglob("*.csv"):
            files[f"/{source.repository}/{source.commit}/{path.relative_to(clone)}"] = (
                path.read_bytes()
            )
    monkeypatch.setenv("ADVERBS_CACHE", str(tmp_path / "cache"))
    with serving(files) as (address, _):
        monkeypatch.setattr(published, "GITHUB_FILES", address)
        published.fetch_published("github", tmp_path / "out")
    name = "datasets/VATEX_Adverbs/annotations.csv"
    assert (tmp_path / "out" / name).read_bytes() == (root / name).read_bytes()


@pytest.mark.parametrize(
    ("split", "expected"),
    [
        ("with_unlabelled/seen_compositions/vatex_adverbs_5", {"blind_macro": 59.7}),
        ("with_unlabelled/seen_compositions/vatex_adverbs_20", {"blind_macro": 62.4}),
        ("without_unlabelled/seen_compositions/vatex_adverbs", {"blind_macro": 69.6}),
        ("with_unlabelled/seen_compositions/howto100m_adverbs_10", {"blind_micro": 78.2}),
        (
            "with_unlabelled/unseen_compositions/vatex",
            {"blind_macro": 50.0, "test_rows_with_clip_in_train": 26.4},
        ),
        (
            "with_unlabelled/unseen_domains/vatex2msrvtt",
            {"blind_macro": 62.9, "test_rows_with_clip_in_unlabelled": 12.5},
        ),
        ("with_unlabelled/unseen_domains/vatex2activitynet", {"blind_macro": 65.0}),
    ],
)
def test_adverbs_audit(root, split, expected):
    command = [f"{sys.prefix}/bin/adverbs", "audit", root / "splits" / split, "--json"]
    figures = json.loads(subprocess.check_output(command))
    assert {name: figures[name] for name in expected} == pytest.approx(expected, abs=0.051)


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "annotations.csv").write_bytes(text.encode(encoding))
    (tmp_path / "antonyms.csv").write_text("adverb,antonym\non,off\n")
    return published.read_annotations(tmp_path)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN, "cp1252"),
        (CLEAN.replace(",", "\t").replace("\t vite", ", vite"), "utf-16"),
        (CLEAN.replace(",", ";").replace("; vite", ", vite").replace("1.5", "1,5"), "utf-8"),
        ("My labels\n\n" + CLEAN.replace("\n", "\r\n,,,,,\r\n"), "utf-8"),
        (CLEAN.replace("clip_id", " Clip ID").replace("cut,off", "Cut ,OFF"), "utf-8"),
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(tmp_path, text, encoding):
    columns = ["clip_id", "start_seconds", "caption", "action", "antonym"]
    assert tuples(read(tmp_path, text, encoding), *columns) == [
        ("-a", 1.5, "Né, vite", "null", "off"),
        ("007", 0, None, "cut", "on"),
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-a", "#NAME?", "row 2: clip_id is '#NAME"),
        ("1.5", "soon", "row 2: start_time is 'soon'"),
        ("cut,off", "cut,of", "row 3: clustered_adverb is 'of'"),
        ("cut,off", ",off", "row 3: clustered_action is empty"),
        ("cut,off", "cut,off,on", "row 3: more cells than columns"),
        ('vite"', "vite", "Check its quotes"),
        ("clustered_adverb", "adverb", "row 1: the header lacks clustered_adverb"),
    ],
)
def test_a_bad_sheet_is_reported_by_file_and_row(tmp_path, old, new, message):
    with pytest.raises(UserError, match=rf"annotations\.csv.*{message}"):
        read(tmp_path, CLEAN.replace(old, new))
