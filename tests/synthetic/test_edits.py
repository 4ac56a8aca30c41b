from collections import Counter

import av
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config.params import Edits
from pipeline.errors import UserError
from pipeline.features.streams.motion import describe_motion
from pipeline.synthetic.edits.manners import MANNERS, draw_edit, frames_needed
from pipeline.synthetic.edits.render import render_edits
from pipeline.video.decode import Span, read_frames
from pipeline.video.sampling import read_snippets
from tests import videos
from tests.annotations import read_captions

SETTINGS = Edits(clips="", per_clip=24, seconds=2)


@given(st.integers(20, 80), st.integers(0, 30), st.integers(0, 10_000))
def test_an_edit_does_what_its_manners_say_within_its_source(frames, spare, seed):
    source_frames = frames_needed(frames) + spare
    edit = draw_edit(frames, 12.5, source_frames, np.random.default_rng(seed))
    steps = np.diff(edit.source_frames)
    assert edit.label in edit.adverbs
    assert edit.adverbs == (
        {3: "quickly", 1: "slowly"}[abs(steps).max()],
        "forwards" if (steps >= 0).all() else "backwards",
        "upwards" if (np.diff(edit.view_offsets) > 0).all() else "downwards",
        "continuously" if steps.all() else "periodically",
        "in" if (np.diff(edit.view_sides) < 0).all() else "out",
    )
    assert 0 <= edit.source_frames.min() < edit.source_frames.max() < source_frames
    assert (
        edit.view_sides / 2 + abs(edit.view_offsets)
    ).max() < 0.5  # No border can come into view.


def test_labels_are_long_tailed():
    random = np.random.default_rng(0)
    counts = Counter(draw_edit(20, 12.5, 99, random).label for _ in range(2000))
    assert len(counts) == 10
    assert counts["quickly"] > 8 * counts["out"]


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    root = tmp_path_factory.mktemp("clips")
    out = tmp_path_factory.mktemp("edits")
    pan = videos.panning(3.5, 25, 0.2, 256)
    videos.write(root / "sliding_along/good.mp4", pan)
    videos.write(root / "other/brief.mp4", pan[:50])
    videos.write(root / "other/jerky.mp4", pan[:20], 5)
    videos.write(root / "other/padded.mp4", [pan[n // 2] for n in range(90)])
    (root / "other/junk.mp4").write_text("junk")
    counts = render_edits(SETTINGS, root, out)
    return counts, out, pd.read_csv(out / "labels.csv", dtype="str")


def test_sources_are_accounted_for_and_the_labels_are_a_dataset(edited):
    counts, out, _ = edited
    reasons = ["low_frame_rate", "repeated_frames", "too_short", "unreadable", "kept"]
    assert counts == {"read": 5} | dict.fromkeys(reasons, 1)
    table = read_captions(out / "labels.csv", "table", "set").dropna(subset="antonym")
    assert table["clip_id"].nunique() == 24
    assert set(table["video_id"]) == {table["groups"].iloc[0][0]}
    assert set(table["action"]) == {"sliding along"}


def test_the_pixels_show_every_manner(edited):
    _, out, labels = edited
    for file, manners in zip(labels["file"], labels["manners"], strict=True):
        seconds = [describe_motion(s) for s in read_snippets(out / "videos" / file, Span())]
        right, down, zoom, halting = (
            np.mean([0.03 * np.sinh(second[f"camera_{name}"]) for second in seconds])
            for name in ("right_mean", "down_mean", "zoom_mean", "right_spread")
        )
        signs = [
            abs(right) + halting > 0.3,
            right > 0,
            down < 0,
            halting < 0.3 * abs(right),
            zoom > 0,
        ]
        seen = [pair[0] if sign else pair[1] for pair, sign in zip(MANNERS, signs, strict=True)]
        assert seen == manners.split()


def test_the_files_differ_in_nothing_but_their_pictures(edited):
    _, out, _ = edited
    encodings = set()
    for path in (out / "videos").iterdir():
        with av.open(path) as container:
            packets = [(p.pts, p.duration, p.is_keyframe) for p in container.demux()]
            encodings.add((*packets, container.streams.video[0].codec_context.extradata))
        images = np.array([frame.image[::4, ::4] for frame in read_frames(path, Span())], float)
        assert np.abs(np.diff(images, axis=0)).mean(axis=(1, 2, 3)).min() > 1
    assert len(encodings) == 1


def test_clips_outside_an_actions_folder_are_refused(tmp_path):
    (tmp_path / "a.mp4").write_text("junk")
    with pytest.raises(UserError, match="a folder of videos for each action"):
        render_edits(SETTINGS, tmp_path, tmp_path / "out")
