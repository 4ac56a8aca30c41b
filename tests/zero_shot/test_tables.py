"""The zero-shot tables against plain Python, with missing values and awkward names."""

from unittest.mock import patch

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from pipeline.config.params import ActionSource, ZeroShot
from pipeline.storage.schemas import ACTION_ROWS, CLASSES, CLIPS, FEATURE_STATUS
from pipeline.storage.tables import records
from pipeline.zero_shot import data, split

# The class names are words that pandas could mistake for missing values.
ROLES = {"none": "train", "null": "train", "nan": "held_out", "NA": "held_out"}
ROLES |= {"True": "test", "0": "test"}


def settings_for(train, test):
    sources = [ActionSource(format="table", labels=name, clips=name) for name in (train, test)]
    return ZeroShot(train=sources[0], test=sources[1], streams="r2plus1d", methods=["pairwise"])


def with_odd_index(frame):
    return frame.set_axis(range(2 * len(frame), 0, -2))


@pytest.mark.parametrize("test_source", ["same", "other"])
@given(st.lists(st.sampled_from([None, "train", "test"]), min_size=12, max_size=12))
def test_a_users_split_is_followed_when_some_rows_have_no_side(test_source, marks):
    actions = 2 * list(ROLES)
    rows = ACTION_ROWS.of(
        {"clip_id": str(n), "action": action, "split": mark}
        for n, (action, mark) in enumerate(zip(actions, marks, strict=True))
    )
    trained = {action for action, mark in zip(actions, marks, strict=True) if mark != "test"}
    assume(test_source == "other" or len(trained) not in (1, 2, 3))  # Or too few classes are left.

    def read_actions(*_):
        return with_odd_index(rows), {name: name for name in ROLES}

    with patch.object(split, "read_actions", read_actions):
        sided, _, unseen = split.read_sides(settings_for("same", test_source))
    has_split = "test" in marks and set(marks) != {"test"}
    for row in records(sided):
        is_misplaced = has_split and (row["split"] == "test") != (row["dataset"] == "test")
        assert row["dropped"] == ("on_other_side_of_split" if is_misplaced else None)
        if test_source == "same":
            assert (row["dataset"] == "test") == (row["action"] in unseen)


extra_clips = st.fixed_dictionaries(
    {
        "action": st.sampled_from(list(ROLES)),
        "group": st.sampled_from([None, "none", "nan"]),
        "features_sha256": st.sampled_from([None, "a", "b"]),
        "dropped": st.sampled_from([None, None, "unreadable"]),
    }
)


@given(st.lists(extra_clips, max_size=12))
def test_each_part_has_the_usable_clips_of_its_classes(extras):
    plain = {"group": None, "features_sha256": None, "dropped": None}
    clips = [*extras, *(plain | {"action": action} for action in ROLES)]
    for n, clip in enumerate(clips):
        dataset = "test" if ROLES[clip["action"]] == "test" else "train"
        clip.update(dataset=dataset, clip_id=str(n), video_id=f"video {n}")
    tables = [
        ACTION_ROWS.of(clip | {"dropped": None} for clip in clips),
        CLASSES.of({"action": action, "role": role} for action, role in ROLES.items()),
        CLIPS.of(clips),
        FEATURE_STATUS.of(clips),
    ]
    with patch.object(data, "Features"):
        task = data.ActionData(*map(with_odd_index, tables), None)

    readable = [clip for clip in clips if not clip["dropped"]]
    test_hashes = {clip["features_sha256"] for clip in clips if clip["dataset"] == "test"} - {None}
    usable = {
        n: (ROLES[clip["action"]], clip["group"] or clip["video_id"])
        for n, clip in enumerate(readable)
        if clip["dataset"] == "test" or clip["features_sha256"] not in test_hashes
    }
    held_out_groups = {group for role, group in usable.values() if role == "held_out"}
    assert task.test.clips.tolist() == [n for n in usable if usable[n][0] == "test"]
    assert task.seen.clips.tolist() == [n for n in usable if usable[n][0] != "test"]
    assert task.train.clips.tolist() == [
        n for n, (role, group) in usable.items() if role == "train" and group not in held_out_groups
    ]
    assert task.groups.dropna().to_dict() == {n: group for n, (_, group) in usable.items()}
    names = task.seen.classes["action"].to_numpy()[task.seen.truth.argmax(axis=1)]
    assert names.tolist() == [readable[n]["action"] for n in task.seen.clips]
