import datetime
import json

import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from pipeline.errors import UserError
from pipeline.storage.schemas import CAPTIONS
from pipeline.storage.spreadsheets import read_sheet, write_csv
from pipeline.storage.tables import Table
from pipeline.video.youtube import WATCH
from tests.annotations import read_captions
from tests.datasets.frames import read_csv, tuples

ROWS = [
    ["youtube_id", "start", "end", "caption"],
    ["-a_b_c12345", 1.5, 90, "A café owner, quickly, runs."],
    ["abcdefghijk", 0, 7, "none"],
    ["abcdefghijk", 7, 9, "null"],
]
CLEAN = """youtube_id,start,end,caption
-a_b_c12345,1.5,90,"A café owner, quickly, runs."
abcdefghijk,0,7,none
abcdefghijk,7,9,null
"""
CLIP = ["clip_id", "video_id", "url", "start_seconds", "end_seconds"]


def without_origin(captions):
    return CAPTIONS.completed(captions.drop(columns="origin"))


def read(path, text=None, encoding="utf-8"):
    if text is not None:
        path.write_bytes(text.encode(encoding))
    return read_captions(path).pipe(without_origin)


def workbook(path, *sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "h:mm:ss"}) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for number, cells in enumerate(rows):
                sheet.write_row(number, 0, cells)
    return path


def test_a_clean_table(tmp_path):
    assert tuples(read(tmp_path / "a.csv", CLEAN), *CLIP, "caption", "dropped")[:2] == [
        ("-a_b_c12345_1.5_90", "-a_b_c12345", WATCH + "-a_b_c12345", 1.5, 90, ROWS[1][3], None),
        ("abcdefghijk_0_7", "abcdefghijk", WATCH + "abcdefghijk", 0, 7, "none", None),
    ]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("My clips\r\n\r\n" + CLEAN.replace("\n", "\r\n,,,\r\n"), "utf-8-sig"),
        ("\n".join(";".join(map(str, row)) for row in ROWS).replace("1.5", "1,5"), "cp1252"),
        ("\n".join("\t".join(map(str, row)) for row in ROWS), "utf-16"),
        (
            CLEAN.replace("youtube_id,start,end,caption", "YouTube ID,Start (s),endTime, Text"),
            "utf-8",
        ),
        (CLEAN.replace("1.5,90", "0:01.5,0:01:30"), "utf-8"),
        (CLEAN.replace("\n-a", "\n'-a") + "Youtube_id,start,end,caption\n", "utf-8"),
        (
            CLEAN.replace("youtube_id", "link")
            .replace("\n-", "\nyoutu.be/-")
            .replace("\nabcdefghijk", "\nhttps://m.youtube.com/watch?t=4&v=abcdefghijk"),
            "utf-8",
        ),
    ],
)
def test_a_table_as_people_save_it(tmp_path, text, encoding):
    assert read(tmp_path / "b.CSV", text, encoding).equals(read(tmp_path / "a.csv", CLEAN))


def test_every_format_reads_alike(tmp_path):
    records = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
    (tmp_path / "a.jsonl").write_text("\n\n".join(map(json.dumps, records)))
    pd.DataFrame(records).to_parquet(tmp_path / "a[1].parquet")
    timed = [ROWS[0], [*ROWS[1][:2], datetime.time(0, 1, 30), ROWS[1][3]], [], *ROWS[2:]]
    workbook(tmp_path / "a.xlsx", [["Notes"]], [["My clips"], *timed])
    clean = read(tmp_path / "a.csv", CLEAN)
    for name in ("a.jsonl", "a[1].parquet", "a.xlsx"):
        assert read(tmp_path / name).equals(clean), name
    (tmp_path / "~$a.xlsx").write_text("Excel's lock")
    assert len(read_captions(tmp_path, sheets=["a*.*"])) == 4 * len(clean)


@pytest.mark.parametrize(
    ("text", "clip"),
    [
        ("clip_id,caption\nnone,x", ("none", "none", None, None, None)),
        ("file,caption\nrun\\1.MP4,x", ("run/1", "run/1", "file:run/1.MP4", None, None)),
        ("file;end;text\na.mov;1.200,5;x", ("a_0_1200.5", "a", "file:a.mov", 0, 1200.5)),
        ("video,end,text\na b.mov,3,x", ("a b_0_3", "a b", "file:a b.mov", 0, 3)),
        ("clip,start,end,text\ntalk,2,3,x", ("talk", "talk", "file:talk", 2, 3)),
        ("clip,video_id,text\nc1,talk,x", ("c1", "talk", None, None, None)),
        ("url,text\nhttp://a/b.mp4,x", ("http://a/b.mp4",) * 3 + (None, None)),
        (
            "clip_id,text\na_C-eFgh1jk_000002_000012,x",
            ("a_C-eFgh1jk_000002_000012", "a_C-eFgh1jk", WATCH + "a_C-eFgh1jk", 2, 12),
        ),
        (
            "file,youtube_id,text\nc1.mp4,abcdefghijk,x",
            ("c1", "abcdefghijk", "file:c1.mp4", None, None),
        ),
    ],
)
def test_ways_to_name_a_clip(tmp_path, text, clip):
    assert tuples(read(tmp_path / "a.csv", text), *CLIP) == [clip]


def test_ready_labels(tmp_path):
    text = "File,Action,Adverb,Antonym\na.mp4,Fold.,Boldly,shyly\nb.mp4,fold,shyly,\n"
    text += "c.mp4,cut,fast,\nd.mp4,cut,,"
    assert tuples(read(tmp_path / "a.csv", text), "action", "adverb_word", "adverb", "antonym") == [
        ("fold", "boldly", "boldly", "shyly"),
        ("fold", "shyly", "shyly", "boldly"),
        ("cut", "fast", None, None),
        ("cut", None, None, None),
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-a_b_c12345", "#NAME?", "row 2: youtube_id is '#NAME.', which a spreadsheet has mangled"),
        ("-a_b_c12345", "1.23457E+10", "row 2: youtube_id .* mangled"),
        ("-a_b_c12345", "a_b_c12345", "row 2: youtube_id .* not 11"),
        ("-a_b_c12345", "", "row 2: youtube_id is empty"),
        ("7,9", "9,7", "row 4: end is '7', which is not after the start"),
        ("0,7", "-1,7", "row 3: start is '-1'"),
        ("0,7", ",7", "row 3: start is empty, which leaves half a span"),
        ("0,7", "soon,7", "row 3: start is 'soon'"),
        ("1.5,90", '1,"1,500"', "row 2: end .* thousands or a decimal"),
        ("1.5,90", '"1,200","1,210.5"', "row 2: start .* thousands or a decimal"),
        ("1.5,90", "0:10:00,1:30:00", "row 2: start .* took for hours"),
        ("caption\n", "note\n", r"row 1: the header lacks one of \(caption, adverb\)"),
        ("youtube_id,", "\nname,", r"row 2: the header lacks one of \(clip_id"),
        ("start,end", "start_frame,end_frame", "has start_frame but lacks start and end"),
        ("youtube_id", "clip_id", "row 4: clip_id .* another video or span"),
        ("youtube_id", "url", "row 2: url .* neither a web address"),
        ("caption\n", "adverb\n", "has adverb but lacks action"),
        ("none", '"none', "row 3: .* Check its quotes"),
    ],
)
def test_a_fault_is_reported_by_file_and_row(tmp_path, old, new, message):
    with pytest.raises(UserError, match=rf"a\.csv.*{message}"):
        read(tmp_path / "a.csv", CLEAN.replace(old, new, 1))


def test_faults_of_other_formats(tmp_path):
    for name, text, message in [
        ("a.jsonl", '{"clip_id": 1, "text": "x"}\n[1]', "row 2: not a JSON object"),
        ("b.jsonl", '{"clip_id": 1, "text": ["x"]}', "row 1: a cell holds a list"),
        ("a.xlsx", "junk", "cannot be read"),
        ("a.parquet", "junk", "cannot be read"),
        ("a.docx", "junk", "is none of"),
    ]:
        with pytest.raises(UserError, match=f"{name}.*{message}"):
            read(tmp_path / name, text)
    with pytest.raises(UserError, match="2 sheets"):
        read(workbook(tmp_path / "b.xlsx", ROWS, ROWS))
    with pytest.raises(UserError, match="row 4: end"):
        read(workbook(tmp_path / "c.xlsx", [[], [], ROWS[0], ["abcdefghijk", 5, 2, "x"]]))


@given(st.lists(st.text("=+-@\"',;\t\nné0", min_size=1).map(str.strip).filter(bool), min_size=1))
def test_text_survives_a_csv_and_starts_no_formula(tmp_path_factory, texts):
    texts = [text for text in texts if not text.startswith("'")] or ["-"]
    path = tmp_path_factory.mktemp("csv") / "a.csv"
    write_csv(pd.DataFrame({"id": "a", "text": texts}), path, for_excel=True)
    assert read_sheet(path, ["id", "text"]).rows["text"].to_list() == texts
    assert not read_csv(path)["text"].str.contains("^[=+@-]").any()


def test_captions_of_format_1_still_open_and_later_ones_are_refused(tmp_path):
    captions, path = read(tmp_path / "a.csv", CLEAN), tmp_path / "a.parquet"
    columns = {name: kind for name, kind in CAPTIONS.columns.items() if name != "word_seconds"}
    Table("captions", columns).write(captions, path)
    assert CAPTIONS.read(path).equals(captions)
    Table("captions", columns, CAPTIONS.version + 1).write(captions, path)
    with pytest.raises(UserError, match="upgrade"):
        CAPTIONS.read(path)


def test_the_published_annotations_read_as_tables(real_data):
    files = list((real_data / "published/PseudoAdverbs/datasets").glob("*/annotations.csv"))
    rows = pd.concat(map(read, files))
    assert (len(rows), rows["video_id"].str.startswith("-").sum()) == (19_540, 433)
