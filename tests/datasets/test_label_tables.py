"""A label reaches the video that it names, or the run says why not."""

import unicodedata
from pathlib import Path

import pandas as pd
import pytest

from pipeline.config.params import ActionSource, Dataset, Filter
from pipeline.datasets.actions.readers import read_actions
from pipeline.datasets.captions.readers import read_dataset
from pipeline.errors import UserError
from pipeline.mining.filters import filter_pairs
from pipeline.mining.lexicon import load_lexicon
from pipeline.storage.schemas import PAIRS
from pipeline.storage.spreadsheets import write_csv
from pipeline.storage.tables import account, kept
from pipeline.video import folder as folders
from pipeline.video.clips import local_clips
from pipeline.video.folder import ClipFolder
from pipeline.video.youtube import WATCH, looks_like_id
from tests import videos
from tests.conftest import ROOT
from tests.datasets.frames import read_csv, tuples

HEADER = "file,action,adverb\n"


def fill(root, files):
    """A video's content is its name, unless another is given."""
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text or name)
    return root


def dataset_in(root, **settings):
    return Dataset(captions=str(root), clips=str(root), **settings)


def read(root, said=None, **settings):
    return read_dataset(dataset_in(root, **settings), "own", ([] if said is None else said).append)


def files_of(root, **settings):
    """The file that each row's label reaches."""
    rows = read(root, **settings)
    paths = {clip["clip_id"]: clip.get("path") for clip in local_clips(rows, dataset_in(root))}
    return [
        paths[clip] and Path(paths[clip]).relative_to(root).as_posix() for clip in rows["clip_id"]
    ]


def filtered(root):
    settings = Filter(lexicon="", min_uses=1, min_actions=1)
    pairs = kept(read(root))[list(PAIRS.columns)]
    lexicon = load_lexicon(ROOT / "data/lexicon.yaml")
    return filter_pairs(pairs, lexicon, settings, root / "reviews")[0]


@pytest.fixture(params=["adverbs", "classes"])
def spans(request, tmp_path):
    """Reads the same columns of times in either kind of table."""

    def read_spans(headings, *cells):
        rows = "".join(f"a.mp4,fold,gently,{times}\n" for times in cells)
        fill(tmp_path, {"labels.csv": f"file,action,adverb,{headings}\n{rows}"})
        source = ActionSource(format="table", labels=str(tmp_path), clips=str(tmp_path))
        table = read(tmp_path) if request.param == "adverbs" else read_actions(source)[0]
        return tuples(table, "start_seconds", "end_seconds")

    return read_spans


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        *((names, "1.5,4") for names in ("From,To", "Onset,Offset", "t0,t1", "t1,t2", "In,Out")),
        *(
            (names, "1.5,4")
            for names in ("start_time,end_time", "Begin,Stop", "tStart,tEnd", "starttime,endtime")
        ),
        ("start_timestamp,stop_timestamp,start_frame,stop_frame", "00:00:01.50,00:00:04.00,90,240"),
        ("Begin Time - hh:mm:ss.ms,End Time - hh:mm:ss.ms", "00:00:01.500,00:00:04.000"),
        ("Start (ms),End (ms)", "1500,4000"),
        ("onset_msec,duration_msec", "1500,2500"),
        ("start,duration", "1.5,2.5"),
        ("start,end,duration,from", "1.5,4,600,YouTube"),
    ],
)
def test_the_usual_headings_of_times_are_read(spans, headings, cells):
    assert spans(headings, cells) == [(1.5, 4)]


@pytest.mark.parametrize(
    ("headings", "cells", "message"),
    [
        ("first_frame,last_frame", ["30,90"], "has first_frame but lacks start and end"),
        ("start_min,end_min", ["1,2"], "has start_min"),
        ("start_us,end_us", ["1,2"], "has start_us"),
        ("time", ["12"], "has time"),
        ("Onset", ["12"], "has onset"),
        ("when", ["0:12"], "has when"),
        ("span", ["3-7"], "has span"),
        ("von,bis", ["1,3", "5,9"], "has von"),
        ("start,end_frame", ["1,90"], "has end_frame but lacks end"),
        ("start,end", ["0,4200", "24200,29860"], "may be milliseconds"),
        ("start_ms,end", ["1500,4000"], "says its unit"),
        ("start,end,unit", ["1500,4000,ms"], "is not seconds"),
        ("start_ms,end_ms", ["0:01,0:04"], "not a number of milliseconds"),
    ],
)
def test_other_columns_that_look_like_times_are_refused(spans, headings, cells, message):
    with pytest.raises(UserError, match=message):
        spans(headings, *cells)


def test_columns_that_are_not_times_are_listed_as_ignored(tmp_path):
    text = "file,action,adverb,duration,frame_rate,height,width,From,note_time\n"
    text += "a.mp4,fold,gently,9.5,29.97,480,640,a phone,14:05"
    rows = read(fill(tmp_path, {"labels.csv": text}), said := [])
    assert tuples(rows, "start_seconds", "end_seconds") == [(None, None)]
    assert said == [
        "Read 1 rows of labels.csv (file, action, adverb). "
        "Ignored columns: duration, frame_rate, height, width, from, note_time."
    ]


def test_milliseconds_under_plain_headings_show_by_overrunning_the_video(tmp_path):
    videos.write(tmp_path / "a.mp4", videos.numbered(100))
    rows = ["a.mp4,fold,gently,0,3", "a.mp4,cut,fast,500,3000", "a.mp4,mix,fast,0,90"]
    fill(tmp_path, {"labels.csv": "\n".join(["file,action,adverb,start,end", *rows])})
    with pytest.raises(UserError, match=r"labels.csv, row 3: .* 3000 s, .* lasts 4.0 s.*start_ms"):
        files_of(tmp_path)


def test_sides_and_groups(tmp_path):
    text = "file,action,adverb,Split,Subject ID,scene\n"
    text += "a.mp4,a,b,Training,P1,\nb.mp4,a,b,VAL,p1,Hall\nc.mp4,a,b,,,"
    assert tuples(read(fill(tmp_path, {"labels.csv": text})), "split", "groups") == [
        ("train", ["person p1"]),
        ("validation", ["person p1", "scene hall"]),
        (None, []),
    ]
    fill(tmp_path, {"labels.csv": text.replace("scene", "group")})
    assert read(tmp_path)["groups"].to_list() == [[], ["hall"], []]
    with pytest.raises(UserError, match="row 3: split is 'B', which is none of train"):
        read(fill(tmp_path, {"labels.csv": text.replace("VAL", "B")}))


@pytest.mark.parametrize(
    ("tables", "sides"),
    [
        (
            ["labels.csv", "predictions.csv", "labels (old).csv", "old/labels.csv"],
            {"labels.csv": None},
        ),
        (
            ["train.csv", "Test.csv", "test_predictions.csv"],
            {"train.csv": "train", "Test.csv": "test"},
        ),
        (["sheets/balance_test.csv"], {"sheets/balance_test.csv": None}),
        (["labels.csv", "test/labels.csv"], {"labels.csv": None, "test/labels.csv": "test"}),
    ],
)
def test_which_tables_are_labels(tmp_path, tables, sides):
    others = {
        "test/a.mp4": "",
        "costs.csv": "item,price\ntripod,20",
        "camera.json": "{}",
        "broken.xlsx": "",
    }
    rows = read(
        fill(tmp_path, dict.fromkeys(tables, HEADER + "a.mp4,fold,gently") | others), said := []
    )
    assert {
        origin.partition(",")[0]: side for origin, side in tuples(rows, "origin", "split")
    } == sides
    assert all(name in " ".join(said) for name in [*tables, *list(others)[1:]])


@pytest.mark.parametrize(
    "tables",
    [["monday.csv", "tuesday.csv"], ["labels.csv", "labels.tsv"], ["labels.csv", "test.csv"]],
)
def test_tables_that_could_each_be_the_labels_have_to_be_named(tmp_path, tables):
    fill(tmp_path, dict.fromkeys(tables, HEADER + "a.mp4,fold,gently"))
    with pytest.raises(UserError, match=rf"several tables .*{tables[1]}.*datasets.own.sheets"):
        read(tmp_path)
    assert read(tmp_path, sheets=[tables[1]])["origin"].to_list() == [f"{tables[1]}, row 2"]
    with pytest.raises(UserError, match=r"sheets names 'gone\.csv'"):
        read(tmp_path, sheets=["gone.csv"])


def test_repeats_are_counted_and_both_antonyms_refused_however_the_file_is_typed(tmp_path):
    text = HEADER + "day1/c1.mp4,fold,gently\nC1.MP4,fold,softly\n./day1/c1.mp4,cut,firmly\n"
    assert account(filtered(fill(tmp_path, {"labels.csv": text, "day1/c1.mp4": ""}))) == {
        "read": 3,
        "repeated": 1,
        "kept": 2,
    }
    with pytest.raises(
        UserError,
        match=r"'fold gently' \(labels.csv, row 2\) and 'fold firmly' \(labels.csv, row 4",
    ):
        filtered(fill(tmp_path, {"labels.csv": text.replace("cut", "fold")}))


def test_clip_1_of_each_sheet_is_its_own_video(tmp_path):
    sheets = {f"{name}.csv": f"Clip,file,action,adverb\n1,{name}.mp4,fold,gently" for name in "ab"}
    assert files_of(
        fill(tmp_path / "top", sheets | {"a.mp4": "", "b.mp4": ""}), sheets=["*.csv"]
    ) == ["a.mp4", "b.mp4"]
    sheets = {
        f"{day}/labels.csv": "Clip,action,adverb\n1,fold,gently\n2,fold,gently" for day in "ab"
    }
    root = fill(tmp_path / "days", sheets | {"a/1.mp4": "", "a/2.mp4": "", "b/1.mp4": ""})
    assert files_of(root) == ["a/1.mp4", "a/2.mp4", "b/1.mp4", None]


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("1.mp4", "1.mp4"),
        ("run/1.mov", "run/1.mov"),
        ("run\\1.mp4", "run/1.mp4"),
        ("take.2", "run/take.2.mp4"),
        ("RUN/Take.2.MP4", "run/take.2.mp4"),
        ("café.mp4", unicodedata.normalize("NFD", "café.mp4")),
        ("far.mp4", "linked/far.mp4"),
        ("footage/run/1.mp4", "run/1.mp4"),
        ("C:/My clips/run/1.mov", "run/1.mov"),
        ("walk/1.mp4", None),
        ("binned.mp4", None),
    ],
)
def test_a_file_is_found_by_its_path_and_no_other_is_taken_for_it(tmp_path, typed, found):
    names = [
        "1.mp4",
        "run/1.mp4",
        "run/1.mov",
        "run/take.2.mp4",
        unicodedata.normalize("NFD", "café.mp4"),
    ]
    names += [".Trash-1000/walk/1.mp4", ".Trash-1000/binned.mp4"]
    root = fill(
        tmp_path / "footage", dict.fromkeys(names) | {"labels.csv": f"{HEADER}{typed},fold,gently"}
    )
    (root / "linked").symlink_to(fill(tmp_path / "elsewhere", {"far.mp4": ""}))
    (root / "run/back").symlink_to(root)
    assert files_of(root) == [found]


def test_a_missing_file_is_named_with_its_row_and_an_unclear_one_is_refused(tmp_path):
    fill(tmp_path, {"labels.csv": HEADER + "walk/1.mp4,fold,gently", "a/1.mp4": "", "b/1.mp4": ""})
    (clip,) = local_clips(read(tmp_path), dataset_in(tmp_path))
    assert clip["detail"] == f"walk/1.mp4 (labels.csv, row 2) is not in {tmp_path}"
    with pytest.raises(UserError, match=r"each could be 1\.mp4"):
        read(fill(tmp_path, {"labels.csv": HEADER + "1.mp4,fold,gently"}))


def test_a_lookup_does_not_look_at_the_other_files_of_that_name(tmp_path, monkeypatch):
    folder, looked_at = ClipFolder(fill(tmp_path, {f"{n}/1.mp4": "" for n in range(300)})), []
    normalize = unicodedata.normalize
    monkeypatch.setattr(
        folders.unicodedata, "normalize", lambda *a: looked_at.append(a) or normalize(*a)
    )
    assert folder.file("7/1.mp4") == tmp_path / "7/1.mp4"
    assert len(looked_at) < 20


@pytest.mark.parametrize("name", ["patient_007", "Patient_004", "JohnDoe_004", "dQw4w9WgXcQ"])
def test_a_bare_name_is_never_asked_of_youtube(tmp_path, name):
    cue = "1\n00:00:01,000 --> 00:00:02,000\nFold it gently.\n"
    fill(tmp_path, {"labels.csv": f"video,action,adverb\n{name},fold,gently", f"{name}.srt": cue})
    if not looks_like_id(name):
        fill(
            tmp_path, {f"Visit [{name}].srt": cue, "more.csv": f"clip,text\n{name}_000010_000020,x"}
        )
    rows = read(tmp_path, sheets=["*.csv"])
    assert not any(
        "url" in clip for clip in local_clips(rows, dataset_in(tmp_path, missing_clips="download"))
    )
    assert set(read(tmp_path, sheets=["*.csv"], youtube_ids=True)["url"]) == {WATCH + name}


def test_real_ids_look_like_ids(real_data):
    file = real_data / "published/PseudoAdverbs/datasets/VATEX_Adverbs/annotations.csv"
    ids = set(read_csv(file)["youtube_id"])
    assert sum(map(looks_like_id, ids)) > 0.99 * len(ids)


def test_ids_are_written_as_they_are_and_free_text_stays_inert(tmp_path):
    cells = ["-aB3_dEfGh4_000001_000011", "-2+3+cmd|' /C calc'!A0", "=1"]
    write_csv(pd.DataFrame({"clip_id": cells, "caption": cells}), tmp_path / "a.csv")
    written = read_csv(tmp_path / "a.csv")
    assert written["caption"].to_list() == [f"'{cell}" for cell in cells]
    assert written["clip_id"].to_list() == [cells[0], *written["caption"][1:]]


def test_the_columns_of_epic_kitchens(tmp_path):
    header = (
        "narration_id,participant_id,video_id,narration_timestamp,start_timestamp,stop_timestamp,"
    )
    header += "start_frame,stop_frame,narration,verb,verb_class\n"
    row = "P01_01_0,P01,P01_01,00:01:03.000,00:01:02.00,00:01:06.75,3720,4005,wipe tray fast,wipe,2"
    rows = read(fill(tmp_path, {"EPIC_100_train.csv": header + row}))
    columns = ["video_id", "start_seconds", "end_seconds", "caption", "action", "groups"]
    assert tuples(rows, *columns) == [("P01_01", 62, 66.75, "wipe tray fast", None, ["person p01"])]
