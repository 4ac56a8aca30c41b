"""Action datasets and lists of classes, on the published files where there are any."""

import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config.params import ActionSource
from pipeline.datasets.actions.classes import classes_from, read_classes, words_of
from pipeline.datasets.actions.readers import read_actions
from pipeline.errors import UserError
from pipeline.storage.tables import account, kept, records
from pipeline.video.decode import Span, read_frames
from pipeline.video.folder import ClipFolder
from pipeline.video.pictures import crop_square
from tests import videos


def read(layout, labels, clips=".", **more):
    return read_actions(ActionSource(format=layout, labels=str(labels), clips=str(clips), **more))


def cells(rows, *columns):
    return [tuple(row[column] for column in columns) for row in records(rows)]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("BaseballPitch", "baseball pitch"),
        ("person_opens_car_door", "person opens car door"),
        ("bend/bow (at the waist)", "bend bow at the waist"),
        ("WatchTVShow", "watch tv show"),
        ("massaging person's head", "massaging person's head"),
    ],
)
def test_a_name_becomes_words(name, words):
    assert words_of(name) == words


@pytest.mark.parametrize(
    ("file", "count", "example"),
    [
        ("kinetics/label_map_k400.txt", 400, "air drumming"),
        ("kinetics/label_map_k600.txt", 600, "acting in play"),
        ("kinetics/label_map_k700.txt", 700, "adjusting glasses"),
        ("ucf101/classInd.txt", 101, "ApplyEyeMakeup"),
        ("ucf101/label_map.txt", 101, "YoYo"),
        ("hmdb51/label_map.txt", 51, "brush_hair"),
        ("ava/label_map.txt", 60, "crouch/kneel"),
        ("ava/ava_action_list_v1.0.pbtxt", 80, "bend/bow (at the waist)"),
        ("ava/ava_action_list_v2.1_for_activitynet_2018.pbtxt", 60, "fall down"),
        ("ava/ava_action_list_v2.1_for_activitynet_2018.pbtxt.txt", 60, "fall down"),
        ("meva/activity-names.txt", 37, "vehicle_turns_left"),
    ],
)
def test_published_lists_of_classes(real_data, file, count, example):
    classes = read_classes(real_data / "labels" / file)
    assert (len(classes), classes[example]) == (count, words_of(example))


def test_mevas_descriptions(real_data):
    classes = read_classes(real_data / "labels/meva/MEVA-Annotation-Definitions.extracted.txt")
    assert set(classes) == set(read_classes(real_data / "labels/meva/activity-names.txt"))
    assert classes["person_opens_vehicle_door"].startswith(
        "A person opening the door to a vehicle. The"
    )
    # This description continues on a new page.
    assert "during a conversation should be included" in classes["person_talks_to_person"]
    assert not [text for text in classes.values() if "Description" in text]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.csv",
            "My classes;\r\nClass;Description\r\n\r\nchop;An axe splits a log\r\nTaiChi;\r\n",
        ),
        ("a.txt", "\ufeffchop: An axe splits a log\r\n\r\nTaiChi\r\n"),
        ("a.txt", "chop\tAn axe  splits a log\nTaiChi:"),
    ],
)
def test_a_users_file_of_descriptions(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert classes_from(str(tmp_path / name)) == {
        "chop": "An axe splits a log",
        "TaiChi": "tai chi",
    }


@pytest.mark.parametrize(
    ("option", "message"), [("one", "at least two"), ("a,?", "in words"), ("a.csv", "not a file")]
)
def test_an_unusable_list_of_classes_is_refused(option, message):
    with pytest.raises(UserError, match=message):
        classes_from(option)


def test_ucf101_groups_its_clips_by_source_video(real_data):
    rows, classes = read("ucf101", real_data / "labels/ucf101")
    assert (account(rows), len(classes)) == ({"read": 13_320, "kept": 13_320}, 101)
    assert rows["video_id"].nunique() == 101 * 25
    (row,) = records(rows[rows["clip_id"] == "Basketball/v_Basketball_g01_c01"])
    assert ClipFolder(real_data / "videos/awkward").video(
        row["clip_id"], row["video_id"], row["url"]
    )


def test_hmdb51_groups_its_clips_by_source_video(real_data, tmp_path):
    name = "Golf_Tips_-_Hit_The_Driver_300+_Yards!!!_golf_f_nm_np1_fr_med_0.avi"
    (tmp_path / "golf_test_split1.txt").write_text(f"{name} 2 \n")
    (tmp_path / "brush_hair_test_split1.txt").write_text(
        "April_09_brush_hair_u_nm_np1_ba_goo_0.avi 0 \n"
    )
    rows, classes = read("hmdb51", tmp_path)
    assert classes == {"brush_hair": "brush hair", "golf": "golf"}
    assert rows["video_id"].to_list() == ["April_09", "Golf_Tips_-_Hit_The_Driver_300+_Yards!!!"]
    assert ClipFolder(real_data / "videos/awkward").video(
        *cells(rows, "clip_id", "video_id", "url")[1]
    )


def test_rareact_keeps_only_its_positives(real_data):
    rows, classes = read("rareact", real_data / "labels/rareact")
    counts = account(rows)
    assert (counts["read"], counts["negative"], len(classes)) == (7607, 7607 - 1975, 128)
    assert "blend phone" in classes


def test_ava_gives_each_actor_a_clip_with_all_of_its_actions(real_data):
    folder, listed = real_data / "labels/ava", "ava_action_list_v2.1_for_activitynet_2018.pbtxt"
    rows, _ = read("ava", folder, rows="mmaction2_ava_sample.csv", classes=listed)
    first = rows[rows["clip_id"] == rows["clip_id"].iloc[0]]
    assert first["action"].to_list() == [
        "stand",
        "carry/hold (an object)",
        "talk to (e.g., self, a person, a group)",
    ]
    assert cells(first, "start_seconds", "end_seconds", "box")[0] == (
        901,
        903,
        [0.031, 0.162, 0.67, 0.995],
    )
    rows, classes = read(
        "ava", folder, rows="ava_test_v1.0.csv", classes="ava_action_list_v1.0.pbtxt"
    )
    assert (len(rows), len(classes)) == (41_425, 76)
    assert kept(rows)["clip_id"].nunique() < len(kept(rows))


def test_kinetics_and_a_folder_for_each_class(real_data, tmp_path):
    rows, classes = read("folders", real_data / "videos/kinetics")
    assert (len(kept(rows)), len(classes), classes["chopping_wood"]) == (180, 20, "chopping wood")
    (tmp_path / "train.csv").write_text(
        "label,youtube_id,time_start,time_end,split\nclay pottery making,---0dWlqevI,19,29,train\n"
    )
    rows, _ = read("kinetics", tmp_path)
    assert cells(rows, "clip_id", "action") == [
        ("---0dWlqevI_000019_000029", "clay pottery making")
    ]


def test_a_table_as_a_spreadsheet_saves_it(tmp_path):
    text = "Labels\nFile;Class;Start;End\na\\1.mp4;Tai Chi;1,5;4\na\\1.mp4;chop;1,5;4\n"
    text += "\n2.mp4;tai chi;;\n2.mp4;TAI CHI;;\n"
    (tmp_path / "labels.csv").write_text(text, "utf-16")
    rows, classes = read("table", tmp_path)
    assert list(classes) == ["Tai Chi", "chop"]
    assert cells(rows, "clip_id", "dropped") == [("a/1_1.5_4", None)] * 2 + [
        ("2", None),
        ("2", "repeated"),
    ]


@given(
    st.lists(
        st.tuples(st.sampled_from("ab"), st.sampled_from(["none", "None", "null", "NA", "nan"])),
        min_size=1,
    )
)
def test_classes_named_like_missing_values_stay_classes(tmp_path_factory, labels):
    folder = tmp_path_factory.mktemp("labels")
    lines = [f"{video},0,10,{name}\n" for video, name in labels]
    (folder / "train.csv").write_text("youtube_id,time_start,time_end,label\n" + "".join(lines))
    (folder / "classes.txt").write_text("none\nnull\nNA\n")
    rows, classes = read("kinetics", folder, classes="classes.txt")

    expected, first_spelling = [], {}
    for video, name in labels:
        action = first_spelling.setdefault(name.lower(), name)
        reason = "repeated" if (video, action, None) in expected else None
        expected.append((video, action, "class_not_listed" if name == "nan" else reason))
    assert cells(rows, "video_id", "action", "dropped") == expected
    assert list(classes) == sorted(set(first_spelling.values()) - {"nan"})


def test_meva_boxes_all_of_an_activitys_actors(tmp_path):
    videos.write(tmp_path / "clips/day.school.G1.r13.mp4", np.zeros((3, 100, 200, 3), np.uint8))
    for name in ("day.school.G1", "absent"):
        (tmp_path / f"{name}.activities.yml").write_text(
            '- { meta: "1 instance" }\n'
            "- {'act': {'act2': {'person_opens_trunk': 1.0}, 'id2': 7,"
            " 'timespan': [{'tsr0': [30, 89]}], 'actors': [{'id1': 1}, {'id1': 2}]}}\n"
        )
        (tmp_path / f"{name}.geom.yml").write_text(
            "- { geom: { id1: 1, id0: 0, ts0: 30, g0: 20 10 40 50 , keyframe: true } }\n"
            "- {'geom': {'g0': '60 30 100 80', 'id0': 1, 'id1': 2, 'ts0': 89}}\n"
            "- { geom: { id1: 1, id0: 2, ts0: 90, g0: 0 0 5 5 } }\n"
        )
    (tmp_path / "names.txt").write_text("person_opens_trunk: Somebody opens a car's boot\nother\n")
    rows, classes = read("meva", tmp_path, tmp_path / "clips", classes="names.txt")
    assert cells(rows, "dropped") == [("not_in_folder",), (None,)]
    assert classes == {"person_opens_trunk": "Somebody opens a car's boot"}
    assert cells(rows, "start_seconds", "end_seconds", "box")[1] == (1, 3, [0.1, 0.1, 0.5, 0.8])


@given(st.integers(0, 190), st.integers(0, 90), st.integers(10, 200), st.integers(10, 100))
def test_an_actor_is_whole_and_undistorted_wherever_it_stands(left, top, width, height):
    right, bottom = min(left + width, 200), min(top + height, 100)
    picture = np.full((100, 200, 3), 60, np.uint8)
    picture[top:bottom, left:right] = 255
    square = crop_square(picture, (left / 200, top / 100, right / 200, bottom / 100))[..., 0]
    side = max(right - left, bottom - top)
    spans = [(square > 157).any(axis=axis).sum() for axis in (0, 1)]
    assert spans == pytest.approx([256 * (right - left) / side, 256 * (bottom - top) / side], abs=3)
    assert (square == 0).any() == (side > 100)


def test_a_box_is_cut_from_the_full_picture(tmp_path):
    frames = np.zeros((3, 720, 1280, 3), np.uint8)
    frames[:, 600:, 1200:, 0] = 255
    path = videos.write(tmp_path / "a.mp4", frames)
    image = next(read_frames(path, Span(box=(1200 / 1280, 600 / 720, 1, 1)))).image
    assert image.shape == (256, 256, 3)
    assert image[8:, 95:, 0].min() > 200
    assert image[:, :75, 0].max() < 50


def test_mevas_own_files_in_all_their_styles(real_data, tmp_path):
    labels = shutil.copytree(
        real_data / "labels/meva", tmp_path / "labels", copy_function=shutil.copyfile
    )
    (quoted,) = labels.glob("quoted/*activities.yml")
    quoted.write_text(quoted.read_text().replace("'good'", "'not_good'", 1))
    for file in labels.rglob("*activities.yml"):
        videos.write(
            tmp_path / f"clips/{file.name[:-15]}.r13.mp4", np.zeros((1, 1080, 1920, 3), np.uint8)
        )
    rows, classes = read("meva", labels, tmp_path / "clips")
    assert rows["video_id"].nunique() == 4
    assert cells(rows.dropna(subset="dropped"), "action", "dropped") == [
        ("empty_37", "no_actor"),
        ("person_carries_heavy_object", "not_good"),
    ]
    (phone,) = records(rows[rows["action"] == "specialized_talking_phone"])
    assert (phone["start_seconds"], phone["box"][0]) == (7179 / 30, 0)
    assert "empty_37" not in classes


def test_kinetics_and_hmdb_from_their_own_lists(real_data):
    rows, classes = read("kinetics", real_data / "labels/kinetics", rows="kinetics-400_val.csv")
    assert (len(classes), rows["clip_id"].iloc[0]) == (400, "0wR5jVB-WPk_000417_000427")
    (lists,) = {file.parent for file in (real_data / "labels/hmdb51").rglob("*_test_split1.txt")}
    rows, classes = read("hmdb51", lists)
    assert len(classes) == len(list(lists.glob("*_test_split1.txt")))
    assert "" not in set(rows["video_id"])
