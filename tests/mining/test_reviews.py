from pathlib import Path

import pytest

from pipeline.cli import review
from pipeline.errors import UserError
from pipeline.mining.filters import filter_pairs
from pipeline.reporting.dataset_table import dataset_table
from pipeline.storage.schemas import ANNOTATIONS, FEATURE_STATUS, VERDICTS
from pipeline.storage.tables import account, kept
from tests.datasets.frames import read_csv, tuples
from tests.datasets.test_caption_tables import workbook
from tests.mining.test_filters import LEXICON, SETTINGS, SURVIVORS, pairs

PAIRS = pairs(SURVIVORS * 50).assign(clip_id=lambda rows: "-" + rows["clip_id"])
FIRST = Path("data/reviews/set_1.csv")


def run_filter(table=PAIRS):
    annotations, verdicts = filter_pairs(table, LEXICON, SETTINGS, FIRST.parent)
    ANNOTATIONS.write(annotations, Path("data/annotations.parquet"))
    VERDICTS.write(verdicts, Path("data/verdicts.parquet"))
    return annotations, verdicts


@pytest.fixture
def sheet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_filter()
    review.run("set", 200)
    return read_csv(FIRST)


def answer(sheet, answers):
    """As a spreadsheet would save it, with the ids that start with a minus lost."""
    rows = [
        [*row[:-3], *given]
        for row, given in zip(tuples(sheet.assign(clip_id="#NAME?")), answers, strict=False)
    ]
    workbook(FIRST.with_suffix(".xlsx"), [sheet.columns, *rows])


def test_verdicts_give_the_accuracy_and_corrections_reach_the_dataset(sheet):
    assert sheet["key"].nunique() == 200
    assert run_filter()[1].empty
    answer(sheet, [["Wrong"], [None, "sprint", "Fast"], ["no", "cut"], *[["right"]] * 7, [None]])
    annotations, verdicts = run_filter()
    assert account(annotations) == {"read": 300, "checked_wrong": 1, "kept": 299}
    wrong, both, action = (
        annotations.set_index("clip_id").loc[clip.lstrip("'")] for clip in sheet["clip_id"][:3]
    )
    assert wrong["dropped"] == "checked_wrong"
    assert (both["action"], both["adverb"], both["antonym"]) == ("run", "quickly", "slowly")
    assert (action["action"], action["adverb"]) == ("cut", sheet["adverb"][2])

    cells = dataset_table(annotations, FEATURE_STATUS.of([]), verdicts, {}).cells
    # Wilson's interval for 7 of 10, as in published tables.
    assert (
        cells.loc[cells["column"] == "Label accuracy (%)", "text"].item() == "70.0 (39.7 to 89.2)"
    )

    review.run("set", 1000)
    second = read_csv("data/reviews/set_2.csv")
    assert len(second) == 290
    assert set(second["clip_id"]).isdisjoint(sheet["clip_id"][:10])


def test_a_verdict_on_a_label_that_has_gone_is_counted_as_stale(sheet):
    answer(sheet, [["wrong"], ["right"]])
    _, verdicts = run_filter(PAIRS[PAIRS["clip_id"] != sheet["clip_id"][0].lstrip("'")])
    assert account(verdicts)["stale"] == 1
    assert kept(verdicts)["is_right"].to_list() == [True]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["maybe"], "neither right nor wrong"),
        (["right", "cut"], "its correction contradicts"),
        (["wrong", None, "slowley"], "Did you mean 'slowly'"),
    ],
)
def test_a_bad_answer_is_reported_by_row(sheet, given, message):
    answer(sheet, [["right"], given])
    with pytest.raises(UserError, match=rf"set_1\.xlsx, row 3: .*{message}"):
        run_filter()
