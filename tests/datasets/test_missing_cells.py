"""Empty cells stay missing, and words such as null stay words, wherever they are in a table."""

import csv

from hypothesis import given
from hypothesis import strategies as st

from pipeline.config.params import Dataset
from pipeline.datasets.captions.readers import read_dataset
from pipeline.storage.schemas import CAPTIONS
from tests.annotations import read_captions
from tests.datasets.frames import tuples, values

WORDS = st.sampled_from(["none", "null", "nan", "NA", "ΧΟΡΟΣ"])
SPANS = st.sampled_from([(None, None), (0, 2), (1.5, 2)])
SIDES = st.sampled_from([None, "train", "test"])


def write(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


@given(st.lists(st.tuples(WORDS, SPANS, WORDS, st.none() | WORDS, SIDES), min_size=1, max_size=6))
def test_each_row_is_read_as_it_was_typed(tmp_path_factory, rows):
    folder = tmp_path_factory.mktemp("labels")
    (folder / "none.mp4").touch()
    header = ["video", "start", "end", "action", "person", "split", "adverb"]
    write(folder / "labels.csv", header, [(video, *span, *rest) for video, span, *rest in rows])
    table = read_dataset(Dataset(captions=str(folder), clips=str(folder)), "set")

    assert table.dtypes.equals(CAPTIONS.of([]).dtypes)
    assert tuples(table, "video_id", "url", "start_seconds", "end_seconds") == [
        (video, "file:none.mp4" if video == "none" else None, *span) for video, span, *_ in rows
    ]
    assert tuples(table, "action", "groups", "split", "adverb_word", "dropped") == [
        (action.lower(), [f"person {person.lower()}"] if person else [], side, None, None)
        for _, _, action, person, side in rows
    ]
    assert table["clip_id"].nunique() == len({row[:2] for row in rows})


@given(st.lists(st.sampled_from(["clip_id", "url", "file", "video"]), min_size=1, max_size=6))
def test_rows_may_name_their_video_in_different_columns(tmp_path_factory, columns):
    cells = {"clip_id": "null", "url": "http://host/a", "file": "nan.mp4", "video": "none"}
    clips = {
        "clip_id": ("null", None),
        "url": ("http://host/a", "http://host/a"),
        "file": ("nan", "file:nan.mp4"),
        "video": ("none", None),
    }
    rows = [[*(cells[name] if name == used else "" for name in cells), "x"] for used in columns]
    path = write(tmp_path_factory.mktemp("labels") / "a.csv", [*cells, "caption"], rows)
    assert tuples(read_captions(path), "clip_id", "url") == [clips[used] for used in columns]


def test_a_table_with_no_rows_adds_nothing(tmp_path):
    header = ["file", "start", "end", "group", "split", "action", "adverb"]
    write(tmp_path / "train.csv", header, [["a.mp4", 1, 2, "g", "", "fold", "gently"]])
    write(tmp_path / "test.csv", header, [])
    assert values(read_captions(tmp_path), "split") == ["train"]


def test_milliseconds_give_the_times_that_are_in_the_keys_of_stored_clips(tmp_path):
    rows = [["a.mp4", 9, 3026, "x"], ["a.mp4", 0, 1000, "x"]]
    table = read_captions(write(tmp_path / "a.csv", ["file", "start_ms", "end_ms", "text"], rows))
    assert tuples(table, "start_seconds", "end_seconds")[0] == (9 * 0.001, 3026 * 0.001)
