import json

import pytest

from pipeline.errors import UserError
from pipeline.storage.tables import account
from tests.annotations import read_captions
from tests.datasets.frames import tuples

VATEX = [{"videoID": "-a_b_c12345_000089_000099", "enCap": ["A  café\nowner runs. "], "chCap": []}]
MSRVTT = {
    "videos": [
        {
            "video_id": "video7",
            "url": "https://www.youtube.com/watch?v=9lZi22qLlEo",
            "start time": 1.5,
            "end time": 9,
        }
    ],
    "sentences": [{"video_id": "video7", "caption": "null"}, {"video_id": "v8", "caption": "x"}],
}
ACTIVITYNET = {
    "v_ogQozSI5V8U": {
        "duration": 30,
        "timestamps": [[7.49, 18.09], [9, 3], [0, 1], [0, 2]],
        "sentences": [" A dog walks.", "Reversed.", " ", "long " * 2000],
    }
}


def read(tmp_path, document, layout, encoding="utf-8"):
    path = tmp_path / "captions.json"
    path.write_text(json.dumps(document, ensure_ascii=False), encoding=encoding)
    columns = ["clip_id", "video_id", "start_seconds", "end_seconds", "caption", "dropped"]
    return tuples(read_captions(path, layout, "set"), *columns)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_vatex(tmp_path, encoding):
    assert read(tmp_path, VATEX, "vatex", encoding) == [
        ("-a_b_c12345_000089_000099", "-a_b_c12345", 89, 99, "A café owner runs.", None)
    ]


def test_msrvtt(tmp_path):
    assert read(tmp_path, MSRVTT, "msrvtt") == [
        ("video7", "9lZi22qLlEo", 1.5, 9, "null", None),
        ("v8", None, None, None, "x", "clip_not_listed"),
    ]


def test_activitynet(tmp_path):
    table = read(tmp_path, ACTIVITYNET, "activitynet")
    assert table[0] == ("v_ogQozSI5V8U_7_18", "ogQozSI5V8U", 7.49, 18.09, "A dog walks.", None)
    assert [row[-1] for row in table] == [None, "bad_span", "empty", "too_long"]


@pytest.mark.parametrize(
    ("document", "layout", "message"),
    [
        (VATEX, "msrvtt", "not in the msrvtt format, at the top level"),
        ([*VATEX, {"videoID": "#NAME?", "enCap": []}], "vatex", "at 1/videoID"),
        (
            {"v_a": {"timestamps": [], "sentences": ["x"]}},
            "activitynet",
            "at v_a.*differ in number",
        ),
        ([], "vatex", "holds no captions"),
    ],
)
def test_a_bad_file_is_named(tmp_path, document, layout, message):
    with pytest.raises(UserError, match=f"captions.json.*{message}"):
        read(tmp_path, document, layout)


def test_a_cut_file_is_named(tmp_path):
    (tmp_path / "a.json").write_text('[{"videoID":')
    with pytest.raises(UserError, match=r"a\.json is not valid JSON.*line 1"):
        read_captions(tmp_path, "vatex", "set")


@pytest.mark.parametrize(("layout", "read"), [("msrvtt", 200_000), ("activitynet", 71_957)])
def test_the_real_files_are_read_whole(real_data, layout, read):
    counts = account(read_captions(real_data / "captions" / layout, layout, layout))
    assert counts["read"] == read
    assert counts["kept"] >= read - 5


def test_a_vatex_clip_with_no_captions_is_counted(tmp_path):
    clips = [
        {"videoID": "abcdefghijk_000001_000011"},
        {"videoID": "abcdefghijk_000020_000030", "enCap": ["Hi."]},
    ]
    (tmp_path / "test.json").write_text(json.dumps(clips))
    assert account(read_captions(tmp_path, "vatex")) == {"read": 2, "empty": 1, "kept": 1}
