"""Copies, and rows that share a file, a source or a group, stay on one side of every split."""

import shutil

import av
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config.params import ActionSource, Dataset, Download, Edits, ZeroShot
from pipeline.datasets.captions.readers import read_dataset
from pipeline.errors import UserError
from pipeline.evaluation.audit import overlaps
from pipeline.features.extract import write_features
from pipeline.features.streams import open_streams
from pipeline.splits.build import build_split
from pipeline.splits.groups import with_groups
from pipeline.storage.schemas import ANNOTATIONS, CLIPS
from pipeline.storage.tables import account, kept
from pipeline.synthetic.edits.render import render_edits
from pipeline.video.clips import obtain_clips
from pipeline.zero_shot.split import drop_tested_groups, read_sides
from tests import videos
from tests.annotations import draw_annotations, status_of
from tests.datasets.test_label_tables import fill
from tests.splits.test_splits import COMPOSITIONS, DOMAINS, SEEDS, SEEN, WITH_BOUNDS, values

DOWNLOAD = Download(workers=1, pause_seconds=0, retries=0)


def number_in(names):
    """12 for the clip c12 or the video v12."""
    return names.str[1:].astype(int)


def with_people(annotations, people):
    """Puts each row in the group of its person, if it has one."""
    groups = [[person] if pd.notna(person) else None for person in people]
    return ANNOTATIONS.completed(annotations.assign(groups=groups))


def split(task, annotations, status=None):
    status = status_of(annotations) if status is None else status
    return build_split("task", task, annotations, status, None)[0]


def rows_and_clips(name, captions, clips):
    dataset = Dataset(captions=str(captions), clips=str(clips))
    rows = read_dataset(dataset, name)
    return ANNOTATIONS.completed(rows), obtain_clips(rows, name, dataset, DOWNLOAD).clips


def groups_of(*datasets):
    """Each row's group, numbered in order."""
    groups = with_groups(*map(pd.concat, zip(*datasets, strict=True)))["group"].tolist()
    return [list(dict.fromkeys(groups)).index(group) for group in groups]


@given(st.sampled_from([SEEN, *WITH_BOUNDS]), SEEDS)
def test_no_content_source_or_person_is_on_two_sides(task, seed):
    def person_in(rows):
        clip = number_in(rows["clip_id"])
        return ("person " + (clip % 5).astype(str)).where(clip % 7 == 0)

    def content_of(rows):
        clip = number_in(rows["clip_id"])
        return (clip % 36).where(clip % 9 == 1, clip + 1000).astype(str)

    annotations = draw_annotations(seed)
    rows = split(
        task.model_copy(update={"seed": seed}),
        with_people(annotations, person_in(annotations)),
        status_of(annotations).assign(sha256=content_of),
    )
    rows = kept(rows).assign(content=content_of, person=person_in)
    rows = rows.replace({"role": {"action_only": "labelled"}})
    for link in ("content", "person", "video_id"):
        assert rows.groupby(["regime", link])["role"].nunique(dropna=False).max() == 1


def test_rows_are_linked_by_content_source_or_person_but_not_by_file_name(tmp_path):
    text = "file,video_id,subject,action,adverb\n" + "".join(
        f"{cells},fold,gently\n"
        for cells in [
            *("000.mp4,,", "day1/c1.mp4,,", "c1.mp4,,", "./day1/c1.mp4,,", "copy of c1.mp4,,"),
            *("x.mp4,talk,", "y.mp4,talk,Ann", "z.mp4,,ann"),
            *("dQw4w9WgXcQ_000001_000011.mp4,,", "Song [dQw4w9WgXcQ].mp4,,"),
        ]
    )
    names = ["000", "day1/c1", "x", "y", "z", "dQw4w9WgXcQ_000001_000011", "Song [dQw4w9WgXcQ]"]
    one = fill(
        tmp_path / "one",
        {f"{name}.mp4": "" for name in names}
        | {"labels.csv": text, "copy of c1.mp4": "day1/c1.mp4"},
    )
    text = "file,action,adverb\n000.mp4,fold,gently\n001.mp4,fold,gently"
    two = fill(tmp_path / "two", {"labels.csv": text, "000.mp4": "unrelated", "001.mp4": "x.mp4"})
    found = groups_of(rows_and_clips("one", one, one), rows_and_clips("two", two, two))
    assert found == [0, 1, 1, 1, 1, 2, 2, 2, 3, 3, 4, 2]


def test_a_copy_in_another_container_is_known_by_its_features(tmp_path):
    for name, speed in {"a": 0.1, "b": 0.2}.items():
        videos.write(tmp_path / f"{name}.mp4", videos.panning(1, 25, speed, 64))
    with av.open(str(tmp_path / "a.mp4")) as source, av.open(str(tmp_path / "c.mov"), "w") as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        for packet in (packet for packet in source.demux() if packet.size):
            packet.stream = stream
            copy.mux(packet)
    fill(tmp_path, {"labels.csv": "clip,action,adverb\na,pan,fast\nb,pan,fast\nc,pan,fast"})
    rows, clips = rows_and_clips("own", tmp_path, tmp_path)
    status = write_features(clips, open_streams({"motion": {}}), tmp_path / "features")
    assert (groups_of((rows, clips)), groups_of((rows, status))) == ([0, 1, 2], [0, 1, 0])


def test_edits_stay_with_their_source_and_its_copies_but_not_with_files_of_the_same_name(tmp_path):
    root, out = tmp_path / "actions", tmp_path / "edits"
    for name, speed in {"a/1": 0.1, "b/1": 0.2}.items():
        videos.write(root / f"{name}.mp4", videos.panning(3.2, 25, speed, 64))
    shutil.copy(root / "a/1.mp4", root / "b/2.mp4")
    render_edits(Edits(clips="", per_clip=1, seconds=2), root, out)
    fill(root, {"labels.csv": "file,action,adverb\nb/1.mp4,pan,fast"})
    edits = rows_and_clips("edits", out / "labels.csv", out / "videos")
    assert groups_of(edits, rows_and_clips("own", root, root)) == [0, 1, 0, 1]


def with_given_split(annotations):
    sides = (number_in(annotations["video_id"]) % 5).map({0: "test", 1: "validation"})
    return annotations.assign(split=sides.fillna("train"))


@given(st.sampled_from([SEEN, *WITH_BOUNDS]), SEEDS)
def test_a_users_split_is_honoured_by_every_task(task, seed):
    annotations = with_given_split(draw_annotations(seed))
    rows = split(task.model_copy(update={"seed": seed}), annotations)
    for roles, side in [
        (["test"], "test"),
        (["validation"], "validation"),
        (["labelled", "action_only"], "train"),
    ]:
        used = set().union(*(values(rows, "clip_id", role=role) for role in roles))
        assert used <= values(annotations, "clip_id", split=side)
    if task is SEEN:
        tested = rows.query("role == 'test' and regime == '100%'")
        assert len(tested) == (annotations["split"] == "test").sum()


@given(st.sampled_from([SEEN, *WITH_BOUNDS]), SEEDS)
def test_a_row_with_no_mark_trains_like_one_marked_for_training(task, seed):
    marked = with_given_split(draw_annotations(seed))
    marked = pd.concat([marked, marked.assign(action="extra").drop(columns="adverb")])
    unmarked = marked.assign(split=marked["split"].mask(marked["split"] == "train"))
    assert split(task, unmarked).equals(split(task, marked))


def test_a_users_split_that_divides_a_group_loses_those_training_rows_unless_that_is_allowed():
    annotations = with_given_split(draw_annotations(0))
    clip = number_in(annotations["clip_id"])
    linked = with_people(annotations, (clip < 9).map({True: "Ann"}))
    rows = split(SEEN, linked).query("regime == '100%'")
    assert account(rows)["group_in_test"] == clip.between(3, 8).sum()
    assert overlaps(kept(rows))["test_rows_with_video_in_training"] == 0

    one_person = with_people(annotations, ["Ann"] * len(annotations))
    with pytest.raises(UserError, match=r"no labelled rows .* allow_overlap"):
        split(SEEN, one_person)
    rows = split(SEEN.model_copy(update={"allow_overlap": True}), one_person)
    rows = rows.query("regime == '100%'")
    assert overlaps(kept(rows))["test_rows_with_video_in_training"] == 100
    assert values(rows, "clip_id", role="test") <= values(annotations, "clip_id", split="test")


@pytest.mark.parametrize("task", [SEEN, COMPOSITIONS, DOMAINS])
@pytest.mark.parametrize("side", ["train", "test"])
def test_one_mark_on_every_row_divides_nothing(task, side):
    annotations = draw_annotations(0)
    assert split(task, annotations.assign(split=side)).equals(split(task, annotations))


def test_two_people_can_be_split_and_one_cannot():
    annotations = draw_annotations(0)
    two = with_people(annotations, (number_in(annotations["video_id"]) % 2).astype(str))
    assert set(split(SEEN, two)["role"]) == {"labelled", "test"}
    with pytest.raises(UserError, match="which leaves 1 to divide"):
        split(SEEN, with_people(annotations, ["Ann"] * len(annotations)))


def test_zero_shot_training_has_no_copy_or_person_of_the_test_and_keeps_to_its_split(tmp_path):
    rows = [
        f"{name}{n}.mp4,{name},{'test' if name in 'ef' else 'train'},"
        for name in "abcdef"
        for n in (0, 1)
    ]
    rows[0], rows[-1] = rows[0] + "Ann", rows[-1] + "Ann"
    files = {row.partition(",")[0]: "" for row in rows} | {"b0.mp4": "e0.mp4"}
    fill(tmp_path, files | {"labels.csv": "\n".join(["file,class,split,person", *rows])})
    source = ActionSource(format="table", labels=str(tmp_path), clips=str(tmp_path))
    settings = ZeroShot(train=source, test=source, streams="r2plus1d", methods=["pairwise"])
    rows, _, unseen = read_sides(settings)
    dataset = Dataset(captions="", clips=str(tmp_path))
    clips = pd.concat(
        obtain_clips(rows, side, dataset, DOWNLOAD).clips for side in ("train", "test")
    )
    rows, _ = drop_tested_groups(rows, CLIPS.completed(clips), settings)
    assert list(unseen) == ["e", "f"]
    assert rows.query("dropped == 'video_in_test'")["clip_id"].tolist() == ["a0", "b0"]
