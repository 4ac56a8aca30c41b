"""In a table of a model's guesses, only the rows that someone has checked are labels."""

import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from pipeline.errors import UserError
from pipeline.inference.tables import PREDICT_COLUMNS, SEARCH_COLUMNS
from pipeline.storage.tables import account, kept
from tests.datasets.frames import tuples
from tests.datasets.test_label_tables import HEADER, files_of, fill, filtered, read

GUESSES = ",".join(PREDICT_COLUMNS) + "\n"


def guess(file, answers=",,"):
    """`answers` are the verdict, the correct action and the correct adverb."""
    return f"{file},,,go,quickly,slowly,0.6,{answers},\n"


def labels(rows):
    return tuples(kept(rows), "clip_id", "action", "adverb")


@pytest.mark.parametrize(
    ("answers", "action", "adverb", "antonym"),
    [
        ("right,,", "go", "quickly", "slowly"),
        ("Yes.,,", "go", "quickly", "slowly"),
        ("wrong,,", "go", "slowly", "quickly"),
        ("FALSE,,", "go", "slowly", "quickly"),
        ("right,Run,", "run", "quickly", "slowly"),
        ("wrong,run,slowly", "run", "slowly", "quickly"),
        ("wrong,run,quickly", "run", "quickly", "slowly"),
        (",,slowly", "go", "slowly", "quickly"),
        ("wrong,,gently", "go", "gently", "firmly"),
        ("neither,,gently", "go", "gently", "firmly"),
    ],
)
def test_a_verdict_gives_a_label(tmp_path, answers, action, adverb, antonym):
    fill(tmp_path, {"a.mp4": "", "labels.csv": GUESSES + guess("a.mp4", answers)})
    assert tuples(filtered(tmp_path), "action", "adverb", "antonym") == [(action, adverb, antonym)]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (guess("a.mp4", "rigth,,"), "row 2: verdict is 'rigth', which is not right, wrong or"),
        (guess("a.mp4", "right,,slowly"), "row 2: correct_adverb is 'slowly', which contradicts"),
        (guess("a.mp4", "wrong,run,"), "whether the adverb is wrong too"),
        (guess("a.mp4", ",run,"), "whether the adverb is wrong too"),
        ("a.mp4,,,go,quickly,,0.6,wrong,,,\n", "antonym is empty, which the verdict wrong needs"),
        ("a.mp4,,,go,slowly,slowly,0.6,wrong,,,\n", "its own antonym"),
        (guess("a.mp4"), "holds only a model's guesses"),
    ],
)
def test_an_unclear_answer_is_refused(tmp_path, row, message):
    with pytest.raises(UserError, match=message):
        read(fill(tmp_path, {"labels.csv": GUESSES + row}))


@given(st.lists(st.sampled_from(["", "right", "wrong", "neither"])), st.randoms())
def test_only_checked_rows_are_labels_in_any_order(tmp_path_factory, verdicts, shuffler):
    rows = [guess(f"{n}.mp4", f"{verdict},,") for n, verdict in enumerate(verdicts)]
    shuffler.shuffle(rows)
    files = {"labels.csv": HEADER + "a.mp4,go,\n", "rounds/1.csv": GUESSES + "".join(rows)}
    table = read(fill(tmp_path_factory.mktemp("clips"), files), sheets=["labels.csv"])
    adverb_of = {"right": "quickly", "wrong": "slowly"}
    expected = {(str(n), "go", adverb_of[v]) for n, v in enumerate(verdicts) if v in adverb_of}
    assert set(labels(table)) == {("a", "go", None), *expected}
    counts = account(table)
    assert counts["read"] == len(verdicts) + 1
    assert counts.get("unchecked", 0) == verdicts.count("")
    assert counts.get("neither", 0) == verdicts.count("neither")


def test_a_hit_for_an_action_alone_gives_an_action_only_row(tmp_path):
    answers = {"a": "right,", "b": "wrong,", "c": ",", "d": "wrong,run"}
    rows = "".join(f"{name}.mp4,,,go,,,0.9,{answer},,,\n" for name, answer in answers.items())
    table = read(fill(tmp_path, {"labels.csv": ",".join(SEARCH_COLUMNS) + "\n" + rows}))
    assert labels(table) == [("a", "go", None), ("d", "run", None)]
    assert account(table) == {"read": 4, "checked_wrong": 1, "unchecked": 1, "kept": 2}


@pytest.mark.parametrize("deleted", ["confidence", "correct_adverb", "antonym", "verdict"])
def test_deleting_a_column_turns_no_guess_into_a_label(tmp_path, deleted):
    fill(tmp_path, {"labels.csv": HEADER + "a.mp4,go,\n", "rounds/1.csv": GUESSES + guess("b.mp4")})
    path = tmp_path / "rounds/1.csv"
    pd.read_csv(path).drop(columns=deleted).to_csv(path, index=False)
    assert account(read(tmp_path)) == {"read": 2, "unchecked": 1, "kept": 1}


def test_typed_rows_that_were_pasted_among_guesses_stay_labels(tmp_path):
    text = GUESSES + guess("a.mp4") + "b.mp4,,,go,slowly\n" + GUESSES + guess("c.mp4", "y,,")
    table = read(fill(tmp_path, {"labels.csv": text}))
    assert labels(table) == [("b", "go", "slowly"), ("c", "go", "quickly")]


def test_a_header_that_was_sorted_among_the_rows_is_refused(tmp_path):
    text = guess("a.mp4", "right,,") + GUESSES + guess("b.mp4", "wrong,,")
    with pytest.raises(UserError, match="checked rows above its header"):
        read(fill(tmp_path, {"labels.csv": text}))


@pytest.mark.parametrize("verdict", ["no", ""])
def test_a_verdict_column_that_may_be_about_something_else_is_refused(tmp_path, verdict):
    fill(tmp_path, {"labels.csv": f"file,action,adverb,verdict\na.mp4,dive,slowly,{verdict}\n"})
    with pytest.raises(UserError, match="rename it note_verdict"):
        read(tmp_path)


def test_a_verdict_column_with_other_words_is_ignored(tmp_path):
    fill(tmp_path, {"labels.csv": "file,action,adverb,verdict\na.mp4,dive,slowly,foul\n"})
    said = []
    assert tuples(kept(read(tmp_path, said)), "adverb_word") == [("slowly",)]
    assert "Ignored columns: verdict." in said[0]


def test_rounds_join_the_first_sheet_even_as_a_workbook(tmp_path):
    videos = dict.fromkeys(["a.mp4", "day2/a.mp4", "day2/b.mp4"], "")
    first = guess(tmp_path / "a.mp4", "right,,") + guess(tmp_path / "day2/a.mp4", "wrong,,")
    sheets = {"mine.csv": HEADER + "a.mp4,go,quickly\n", "rounds/1.csv": GUESSES + first}
    # Only tables of guesses are read from that folder without being named.
    fill(tmp_path, videos | sheets | {"rounds/boxing.csv": HEADER + "a.mp4,box,slowly\n"})
    with xlsxwriter.Workbook(tmp_path / "rounds/2.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, PREDICT_COLUMNS)
        sheet.write_row(1, 0, [str(tmp_path / "day2/b.mp4"), 0, 2, "go", "slowly", "quickly", 1, 0])
    assert labels(read(tmp_path, sheets=["mine.csv"])) == [
        ("a", "go", None),  # The lexicon gives it its cluster later.
        ("a", "go", "quickly"),
        ("day2/a", "go", "slowly"),
        ("day2/b_0_2", "go", "quickly"),
    ]


def test_a_round_finds_its_videos_after_they_have_moved(tmp_path):
    rows = guess("/old/disk/a.mp4", "right,,") + guess("/old/disk/day2/a.mp4", "right,,")
    fill(tmp_path, {"a.mp4": "", "day2/a.mp4": "", "rounds/1.csv": GUESSES + rows})
    assert files_of(tmp_path) == ["a.mp4", "day2/a.mp4"]


def test_a_label_never_reaches_another_video_with_the_same_name(tmp_path):
    table = GUESSES + guess(tmp_path / "other/videos/a.mp4", "right,,")
    fill(tmp_path, {"videos/a.mp4": "", "other/videos/a.mp4": "", "videos/rounds/1.csv": table})
    with pytest.raises(UserError, match=r"which is outside .* and differs from"):
        read(tmp_path / "videos")
