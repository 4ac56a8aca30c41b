"""`adverbs score`: how a table's rows find their labels, and what each odd row does."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pipeline.errors import UserError
from pipeline.evaluation.sheet_score import score_table
from tests.conftest import ROOT

HEADER = "file,action,adverb\n"
TIMED = "file,start,end,action,adverb\n"
LABELS = HEADER + "walk/1.mp4,cut,slowly\nrun/1.mp4,cut,quickly\n"


@pytest.fixture
def score(tmp_path):
    def score(predictions, labels=LABELS, sheet="labels.csv"):
        (tmp_path / "answers.csv").write_text(predictions)
        (tmp_path / sheet).write_text(labels)
        return score_table(
            tmp_path / "answers.csv", tmp_path / sheet, ROOT / "data/lexicon.yaml", print
        )

    return score


def answers(result):
    return result.answers.test["predicted"].fillna("").tolist()


def reasons(result):
    return result.answers.table["dropped"].fillna("").tolist()


def test_the_command_scores_the_test_rows_without_a_study_or_torch(tmp_path):
    labels = [f"{n}.mp4,cut,{'slowly' if n < 30 else 'quickly'},p{n // 2},test" for n in range(40)]
    labels += ["40.mp4,cut,slowly,p20,train"]
    (tmp_path / "l.csv").write_text("\n".join(["file,action,adverb,person,split", *labels]))
    # All 30 slow clips are right. Of the 10 quick ones, 4 are right, 4 wrong and 2 lacking.
    rows = [f"{n}.mp4,cut,{'slowly' if n < 34 else 'quickly'}" for n in [*range(38), 40]]
    (tmp_path / "p.csv").write_text(HEADER + "\n".join(rows))
    command = [sys.executable, "-X", "importtime", "-m", "pipeline.cli", "score", "p.csv"]
    done = subprocess.run(
        [*command, "--labels", "l.csv", "--json"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    result = json.loads(done.stdout)
    assert 40 < result.pop("low") < 75 < result.pop("high") < 95
    assert result == {"accuracy": 75, "rows": 40, "groups": 20, "missing": 2}
    assert "its clip is not among the test rows: row 40 (40: cut quickly)" in done.stderr
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pandas" in imported
    assert imported.isdisjoint({"torch", "spacy", "dvc"})


@pytest.mark.parametrize(
    "name",
    ["walk/1", "./walk/1.mp4", r"C:\data\Walk\1.MP4", "/mnt/walk/1.avi", "../x/../walk/1.mp4"],
)
@pytest.mark.parametrize("root", ["", "/old/disk/", "D:\\"])
def test_a_file_is_found_however_its_path_is_written(score, name, root):
    labels = f"{HEADER}{root}walk/1.mp4,cut,slowly\n{root}run/1.mp4,cut,quickly"
    assert answers(score(f"{HEADER}{name},cut,slowly", labels)) == ["slowly", ""]


def test_a_file_of_the_same_name_in_another_folder_is_not_the_clip(score, tmp_path):
    result = score(f"{HEADER}jog/1.mp4,cut,slowly\nrun/1.mp4,cut,slowly")
    assert (answers(result), reasons(result)) == (["", "slowly"], ["unknown_clip", ""])
    with pytest.raises(UserError, match=r"row 2: 1.mp4 could be .*walk/1.mp4 or .*run/1.mp4"):
        score(f"{HEADER}1.mp4,cut,slowly")

    labels = f"{HEADER}1.mp4,cut,slowly"
    result = score(f"{HEADER}{tmp_path}/b/1.mp4,cut,quickly\n{tmp_path}/1.mp4,cut,slowly", labels)
    assert (answers(result), reasons(result)) == (["slowly"], ["unknown_clip", ""])
    with pytest.raises(UserError, match=r"row 3: both b/1.mp4 and a/1.mp4 could be"):
        score(f"{HEADER}a/1.mp4,cut,quickly\nb/1.mp4,cut,slowly", labels)


def test_the_suffix_the_case_and_the_split_tell_namesakes_apart(score):
    labels = "file,action,adverb,split\n" + "".join(
        f"{name},cut,slowly,{'train' if 'train' in name else 'test'}\n"
        for name in ["a.mp4", "a.mov", "b.mp4", "B.mp4", "train/c.mp4", "test/c.mp4"]
    )
    result = score(f"{HEADER}a.mov,cut,slowly\nB.mp4,cut,slowly\nc.mp4,cut,slowly", labels)
    assert answers(result) == ["", "slowly", "", "slowly", "slowly"]


@pytest.mark.parametrize(
    "table",
    [
        TIMED + "a.mp4,1:01.25,1:05,cut,quickly",
        TIMED + "a.mp4,61.2,65.0,cut,quickly",
        "file,start_ms,end_ms,action,adverb\na,61250,65000,cut,quickly",
        "Video;Start (s);Duration;Verb;Adverb\na;61,25;3,75;cut;quickly",
    ],
)
def test_a_span_is_found_in_any_format(score, table):
    labels = TIMED + "a.mp4,61.25,62,cut,slowly\na.mp4,61.25,65,cut,quickly"
    assert answers(score(table, labels)) == ["", "quickly"]


def test_times_may_be_left_out_only_where_that_leaves_no_doubt(score):
    labels = ["a,0,2", "a,2,4", "b,1,3", "c,,", "d,,", "e,1,3"]
    table = ["a,,", "b,,", "c,0,9.5", "d,0,2", "d,2,4", "e,2,3"]
    result = score(*(TIMED + "".join(f"{row},cut,slowly\n" for row in t) for t in (table, labels)))
    assert answers(result) == ["", "", "slowly", "slowly", "", ""]
    assert reasons(result) == ["other_span", "", "", *["other_span"] * 3]


@pytest.mark.parametrize(
    "table",
    [
        "clip_id,action,adverb\nsecond,cut,slowly",
        "file,action,adverb\nclips/second.mp4,cut,slowly",
        "url,start,end,action,adverb\nhttps://youtu.be/aB3dE5gH7j9,5,9,cut,slowly",
    ],
)
def test_a_clip_on_the_web_is_found_by_its_id_or_its_address(score, table):
    labels = "clip_id,youtube_id,start,end,action,adverb\n"
    labels += "first,aB3dE5gH7j9,0,4,cut,slowly\nsecond,aB3dE5gH7j9,5,9,cut,slowly"
    assert answers(score(table, labels)) == ["", "slowly"]


def test_where_both_tables_name_files_their_own_numbering_is_ignored(score):
    header = "clip_id," + HEADER
    labels = header + "1,a.mp4,cut,slowly\n2,b.mp4,cut,slowly"
    result = score(header + "1,b.mp4,cut,quickly\n2,c.mp4,cut,slowly", labels)
    assert (answers(result), reasons(result)) == (["", "quickly"], ["", "unknown_clip"])


def test_words_are_matched_through_the_lexicon_and_the_sheets_antonyms(score):
    labels = "file,action,adverb,antonym\na,cut,quickly,\nb,cut,hard,softly\nc,Bow,elderly,youthful"
    result = score(HEADER + "a,Chopping,FAST.\nb,cut,gently\nc,bow,**Youthful**", labels)
    assert answers(result) == ["quickly", "softly", "youthful"]


def test_each_odd_row_is_counted_and_named(score, capsys):
    labels = HEADER + "".join(f"{name},cut,slowly\n" for name in "abcdefg") + "g,cut,gently"
    table = {
        "a,cut,": "no_adverb",
        "b,cut,maybe": "unknown_adverb",
        "c,cut,gently": "other_pair",
        "d,stir,slowly": "other_action",
        "e,cut,slowly": "both_antonyms",
        "e,cut,quickly": "both_antonyms",
        "f,cut,slowly": "",
        "f,cut,slow": "repeated",
        "g,cut,firmly": "",
        "g,cut,slowly": "",
        "z,cut,slowly": "unknown_clip",
    }
    result = score(HEADER + "\n".join(table), labels)
    assert reasons(result) == list(table.values())
    assert answers(result) == ["", "", "", "", "", "slowly", "slowly", "firmly"]
    assert result.answers.missing == 5
    assert result.accuracy.value == pytest.approx(100 * (4.5 / 7 + 0) / 2)
    printed = capsys.readouterr().out
    for row, reason in enumerate(table.values(), 2):
        assert (f"row {row} (" in printed) == bool(reason)


def test_listing_every_adverb_earns_chance_unless_confidences_choose(score):
    rows = [f"{f}/1.mp4,cut,{adverb}" for f in ("walk", "run") for adverb in ("slowly", "quickly")]
    result = score(HEADER + "\n".join(rows + rows[:1]))
    assert (result.accuracy.value, result.answers.missing) == (50, 2)

    def with_confidences(*cells):
        lines = [f'{row},"{cell}"' for row, cell in zip(rows, cells, strict=True)]
        return score("file,action,adverb,confidence\n" + "\n".join(lines))

    assert answers(with_confidences(1, 1, 0.9, "")) == ["", ""]
    for cells in [(0.2, 0.8, 0.01, 0.3), (20, 80, 1, 30), ("20%", "0,8", "1 %", 0.3)]:
        result = with_confidences(*cells)
        assert answers(result) == ["quickly", "quickly"]
        assert result.answers.test["confidence"].tolist() == pytest.approx([0.8, 0.3])
    with pytest.raises(UserError, match="row 3: confidence is 'high'"):
        with_confidences(1, "high", 1, 1)


def test_a_column_of_predictions_is_read_in_place_of_the_labels_beside_it(score):
    result = score("file,action,adverb,prediction\nwalk/1,cut,slowly,quickly")
    assert answers(result) == ["quickly", ""]


def test_published_columns_are_read_as_they_are_in_labels(score):
    table = "file,action,adverb,clustered_action,clustered_adverb\na,polish,well,spread,properly"
    assert answers(score(table, table)) == ["properly"]


def test_the_table_of_predict_is_read_whatever_its_verdicts_and_guessed_actions(score):
    header = "file,start,end,action,adverb,antonym,confidence,verdict,correct_adverb\n"
    rows = [
        "/v/a.mp4,,,cut,quickly,slowly,0.6,wrong,slowly",
        "/v/a.mp4,0,2,cut,slowly,quickly,0.9,,",
        "/v/b.mp4,,,fold,slowly,quickly,0.7,,",
    ]
    labels = HEADER + "a,cut,slowly\na,stir,quickly\nb,cut,slowly"
    assert answers(score(header + "\n".join(rows), labels)) == ["quickly", "", "slowly"]


def test_only_a_split_column_chooses_the_rows(score):
    table = f"{HEADER}walk/1,cut,slowly"
    assert len(answers(score(table, sheet="val.csv"))) == 2
    with pytest.raises(UserError, match="marks no label as test"):
        score(table, "file,action,adverb,split\nwalk/1,cut,slowly,train")


@pytest.mark.parametrize(
    ("table", "labels", "message"),
    [
        (
            HEADER + "other,cut,slowly",
            LABELS,
            r"(?s)No row of .* answers a test row.*row 2 \(other",
        ),
        (HEADER + "walk/1,cut,", LABELS, "its adverb is empty"),
        (HEADER, LABELS, "has no rows"),
        ("file,adverb\na,slowly", LABELS, "the header lacks action"),
        (LABELS, "file,caption\na,He cuts slowly", "has no row with an action and an adverb"),
        (LABELS, LABELS + "run/1.mp4,cut,slowly", "is labelled 'cut quickly'"),
        (LABELS, HEADER + "a,cut,oddly", "has no antonym"),
    ],
)
def test_tables_that_cannot_be_scored_are_refused(score, table, labels, message):
    with pytest.raises(UserError, match=message):
        score(table, labels)


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(seed=st.integers(0, 1000))
def test_any_order_of_rows_gives_the_accuracy_that_is_counted_by_hand(score, seed):
    random = np.random.default_rng(seed)
    pairs = [("slowly", "quickly"), ("gently", "firmly")]
    rows = pd.DataFrame(
        [(f"{n}.mp4", "cut", *random.choice(pair, 2)) for n in range(12) for pair in pairs],
        columns=["file", "action", "adverb", "answer"],
    )
    given = rows.sample(20, replace=True, random_state=seed)
    credit = (given["adverb"] == given["answer"]).astype(float).groupby(level=0).first()
    expected = (
        100 * credit.reindex(rows.index, fill_value=0.5).groupby(rows["adverb"]).mean().mean()
    )
    table = given.assign(adverb=given["answer"]).drop(columns="answer").to_csv(index=False)
    result = score(table, rows.drop(columns="answer").to_csv(index=False))
    assert result.accuracy.value == pytest.approx(expected)
    assert result.answers.missing == len(rows) - len(credit)
    assert reasons(result).count("") == len(credit)
