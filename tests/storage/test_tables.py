"""Missing values, and the words that look like them, through frames, Parquet and CSV."""

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.errors import UserError
from pipeline.storage.spreadsheets import read_sheet, write_csv
from pipeline.storage.tables import Table, account, drop, kept, records

WORDS = ["none", "None", "null", "NULL", "nan", "NaN", "NA", "N/A", "<NA>", "007", "1.0", "true"]
TABLE = Table(
    "example",
    {
        "word": pa.string(),
        "count": pa.int64(),
        "seconds": pa.float64(),
        "is_right": pa.bool_(),
        "groups": pa.list_(pa.string()),
        "dropped": pa.string(),
    },
    version=2,
)
ROWS = st.lists(
    st.fixed_dictionaries(
        {
            "word": st.none() | st.sampled_from(["", *WORDS]),
            "count": st.none() | st.integers(-(2**62), 2**62),
            "seconds": st.none() | st.floats(allow_nan=False),
            "is_right": st.none() | st.booleans(),
            "groups": st.none() | st.lists(st.sampled_from(WORDS), max_size=2),
            "dropped": st.none() | st.sampled_from(["none", "nan"]),
        }
    ).map(lambda row: {name: row[name] for name in TABLE.columns}),
    max_size=6,
)


@given(ROWS)
def test_values_and_types_survive_a_file_whatever_is_missing(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("tables") / "a [1].parquet"
    TABLE.write(TABLE.of(rows), path)
    frame = TABLE.read(path)
    assert repr(records(frame)) == repr(rows)  # 1 is not 1.0, and None is not NaN.
    assert frame.dtypes.equals(TABLE.of([]).dtypes)


@given(ROWS)
def test_completing_restores_the_types_that_pandas_loosened(rows):
    frame = TABLE.completed(pd.DataFrame(rows, columns=list(TABLE.columns), dtype=object))
    assert repr(records(frame)) == repr(rows)


@given(ROWS)
def test_a_missing_condition_drops_nothing_and_the_first_reason_stays(rows):
    frame = TABLE.of(rows).iloc[::-1]
    frame = drop(frame, frame["count"] > 0, "positive")
    expected = [
        row["dropped"] or ("positive" if (row["count"] or 0) > 0 else None) for row in rows[::-1]
    ]
    assert [row["dropped"] for row in records(frame)] == expected
    counts = account(frame)
    assert counts.pop("read") == sum(counts.values()) == len(rows)
    assert counts["kept"] == len(kept(frame)) == expected.count(None)


@given(st.lists(st.none() | st.sampled_from([*WORDS, "=1", "a,b", 'a"b', "a\nb", "a\rb", "é"])))
def test_words_survive_a_csv_file(tmp_path_factory, words):
    path = tmp_path_factory.mktemp("tables") / "words.csv"
    write_csv(TABLE.of({"word": word, "count": 1} for word in words)[["word", "count"]], path)
    rows = records(read_sheet(path, ["count"], ["word", "absent"]).rows)
    assert [(row["word"], row["count"], row["absent"]) for row in rows] == [
        (word and word.replace("\r", "\n"), "1", None) for word in words
    ]


def test_an_earlier_version_gains_missing_columns_and_a_later_one_is_refused(tmp_path):
    earlier = Table("example", {"word": pa.string()})
    earlier.write(earlier.of([["none"]]), tmp_path / "earlier.parquet")
    assert records(TABLE.read(tmp_path / "earlier.parquet")) == [
        dict.fromkeys(TABLE.columns) | {"word": "none"}
    ]
    TABLE.write(TABLE.of([]), tmp_path / "later.parquet")
    with pytest.raises(UserError, match="example/2"):
        earlier.read(tmp_path / "later.parquet")
