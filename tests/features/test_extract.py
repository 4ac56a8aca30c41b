import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.compute import isolation
from pipeline.config.params import Views
from pipeline.errors import BadClipError, UserError
from pipeline.features import run_streams, shards
from pipeline.features.arrays import join_streams
from pipeline.features.extract import ExtractedClips, write_features
from pipeline.features.views import View
from pipeline.storage.files import file_sha256, fingerprint
from pipeline.storage.schemas import CLIPS, FEATURE_INDEX
from pipeline.storage.tables import Table, records
from pipeline.video.decode import isolated
from pipeline.video.sampling import snippets_at_speeds
from tests import videos
from tests.streams import FrameNumbers, faulty_decoder

NAMES = st.sampled_from(["", "none", "null", "nan", "NA", "007", "7", "é"])


@pytest.fixture
def clips(tmp_path):
    path = videos.write(tmp_path / "[a] b.mp4", videos.numbered(300))
    row = {"dataset": "set", "origin": "folder", "path": str(path), "sha256": file_sha256(path)}
    spans = {"whole": (None, None), "early": (1, 3), "late": (8, 9)}
    return CLIPS.of(
        row | {"clip_id": name, "start_seconds": start, "end_seconds": end}
        for name, (start, end) in spans.items()
    )


def extract(clips, out, stream):
    status = records(write_features(clips, {"numbers": stream}, out))
    return status, {path.name: path.read_bytes() for path in (out / "numbers").iterdir()}


def reasons(status):
    return [row["dropped"] for row in status]


def test_each_clip_gets_its_own_rows_across_shards(tmp_path, clips, monkeypatch):
    monkeypatch.setattr(shards, "ROWS_PER_SHARD", 10)
    _, files = extract(clips, tmp_path / "out", FrameNumbers())
    assert sorted(files) == ["00000.npy", "00001.npy", "index.parquet", "stream.json"]
    wanted = [("set", "late"), ("set", "early"), ("set", "whole")]
    late, early, whole = shards.read_features(tmp_path / "out/numbers", wanted)
    assert (late.tolist(), early.tolist()) == ([[200, 215]], [[25, 40], [50, 65]])
    assert whole[:, 0].tolist() == list(range(0, 300, 25))


def test_only_new_work_is_done_and_the_bytes_are_the_same(tmp_path, clips, monkeypatch):
    extract(clips[1:], tmp_path / "part", FrameNumbers())
    _, stepwise = extract(clips, tmp_path / "all", stream := FrameNumbers())
    assert stream.snippets == 12
    extract(clips, tmp_path / "changed", stream := FrameNumbers(version=2))
    assert stream.snippets == 15
    monkeypatch.setenv("ADVERBS_STORE", str(tmp_path / "another"))
    assert extract(clips, tmp_path / "at_once", FrameNumbers())[1] == stepwise


@pytest.mark.parametrize("suffix", [".npy", ".parquet"])
@pytest.mark.parametrize(
    "damage", [lambda b: b[:-4] + b"\0\0\0\1", lambda b: b[:20], lambda b: b""]
)
def test_a_damaged_shard_is_the_only_one_extracted_again(
    tmp_path, clips, own_store, suffix, damage
):
    extract(clips[1:], tmp_path / "part", FrameNumbers())
    damaged = list(own_store.rglob(f"*{suffix}"))
    _, before = extract(clips, tmp_path / "a", FrameNumbers())
    for file in damaged:
        file.write_bytes(damage(file.read_bytes()))
    assert extract(clips, tmp_path / "b", stream := FrameNumbers())[1] == before
    assert stream.snippets == 3


def test_shards_of_other_settings_are_not_mixed_in(tmp_path, clips, own_store):
    extract(clips, tmp_path / "a", FrameNumbers())
    with pytest.raises(UserError, match="version is 1, and these would have 2"):
        extract(clips, tmp_path / "a", FrameNumbers(version=2))
    first, second = (
        own_store / "features" / fingerprint(View(FrameNumbers(n)).identity) for n in (1, 2)
    )
    shutil.copytree(first, second)
    extract(clips, tmp_path / "b", stream := FrameNumbers(version=2))
    assert stream.snippets == 15


def test_a_decoder_that_crashes_or_hangs_loses_only_its_clip(tmp_path, clips, monkeypatch):
    monkeypatch.setattr(run_streams, "snippets_at_speeds", faulty_decoder)
    monkeypatch.setattr(isolation, "HANG_SECONDS", 8)
    status, _ = extract(clips, tmp_path / "a", FrameNumbers())
    assert reasons(status) == [None, "decoder_crashed", "decoder_hung"]
    monkeypatch.setattr(run_streams, "snippets_at_speeds", snippets_at_speeds)
    status, _ = extract(clips, tmp_path / "b", stream := FrameNumbers())
    assert (reasons(status), stream.snippets) == ([None] * 3, 3)


def test_a_bug_fails_the_stage_and_keeps_finished_clips(tmp_path, clips):
    def crash(rows):
        return rows[9] if rows[0, 0] == 200 and len(rows) == 1 else rows

    with pytest.raises(IndexError):
        extract(clips, tmp_path / "a", FrameNumbers(spoil=crash))
    extract(clips, tmp_path / "b", stream := FrameNumbers())
    assert stream.snippets == 1


def test_bad_clips_are_rows_with_reasons(tmp_path, clips):
    (tmp_path / "junk.mp4").write_text("junk")
    junk = {
        "clip_id": "junk",
        "origin": "folder",
        "path": str(tmp_path / "junk.mp4"),
        "sha256": "0",
    }
    bad = CLIPS.of([junk, {"clip_id": "absent", "dropped": "gone"}])
    stream = FrameNumbers(spoil=lambda rows: np.where(rows == 100, np.nan, rows))
    status, _ = extract(pd.concat([clips, bad]), tmp_path / "out", stream)
    assert reasons(status) == ["not_finite", None, None, "unreadable", "gone"]
    empty = FrameNumbers(version=2, spoil=lambda rows: rows[: len(rows) * (rows[0, 0] != 25)])
    assert reasons(extract(clips, tmp_path / "empty", empty)[0])[1] == "not_finite"
    with pytest.raises(UserError, match=r"None of the 2 clips .* For example, junk is unreadable"):
        extract(bad, tmp_path / "none", stream)


def test_views_come_from_one_decode_and_are_stored(tmp_path, clips, monkeypatch):
    decoded = []
    monkeypatch.setattr(run_streams, "isolated", lambda *a: decoded.append(a) or isolated(*a))
    for draws, decodes in [(1, 3), (1, 3), (2, 6)]:
        views = Views(stream="numbers", draws=draws, alone=True)
        write_features(clips, {"numbers": (stream := FrameNumbers())}, tmp_path / "out", views)
        assert len(decoded) == decodes
    assert stream.snippets == 2 * 15  # The new weak and strong draws alone.
    plain, fast, *weak = (
        shards.read_features(tmp_path / f"out/numbers{view}", [("set", "whole")])[0]
        for view in ("", ".fast0", ".weak0", ".weak1")
    )
    assert fast.tolist() == [[first, first + 30] for first in range(0, 300, 50)]
    assert weak[0].shape == plain.shape
    assert len({rows.tobytes() for rows in [plain, *weak]}) > 1


def test_with_no_streams_each_clip_is_still_checked_and_measured(tmp_path, clips):
    status = write_features(clips, {}, tmp_path / "out")
    assert status["frame_rate"].tolist() == [25, 25, 25]
    (stream,) = shards.Manifest.read(tmp_path / "out").streams
    reader = shards.ShardReader(tmp_path / "out" / stream, [("set", "whole"), ("set", "early")])
    assert reader.lengths.tolist() == [12, 2]


def test_stored_features_are_read_by_clip_and_a_bad_clip_raises(tmp_path, clips):
    (tmp_path / "junk.mp4").write_text("junk")
    late = records(clips)[2]
    junk = late | {"path": str(tmp_path / "junk.mp4"), "sha256": "0"}
    extracted = ExtractedClips([late, junk], {"numbers": View(FrameNumbers())})
    assert extracted.features_of(late)["numbers"].tolist() == [[200, 215]]
    with pytest.raises(BadClipError):
        extracted.features_of(junk)


def test_streams_are_joined_in_the_order_asked_and_trimmed_to_the_shortest():
    features = {"a": np.ones((3, 1)), "b": np.zeros((2, 2)), "unused": np.ones((1, 1))}
    assert join_streams(features, ["b", "a"]).tolist() == [[0, 0, 1], [0, 0, 1]]


@given(st.dictionaries(st.tuples(NAMES, NAMES), st.integers(1, 5), min_size=1, max_size=6))
def test_shards_give_back_clips_with_any_names(tmp_path_factory, lengths):
    out = tmp_path_factory.mktemp("shards")
    arrays = {clip: np.full((lengths[clip], 2), n, np.float32) for n, clip in enumerate(lengths)}
    for part in (list(arrays)[::2], list(arrays)):
        writer = shards.ShardWriter(out, "stream", {})
        for clip in part:
            writer.add(clip, arrays[clip])
        writer.finish()
    stored = shards.read_features(out / "stream", list(arrays))
    assert [rows.tolist() for rows in stored] == [rows.tolist() for rows in arrays.values()]


def test_a_table_from_a_later_release_is_refused(tmp_path):
    path = tmp_path / "index.parquet"
    Table("feature_index", FEATURE_INDEX.columns, version=2).write(FEATURE_INDEX.of([]), path)
    with pytest.raises(UserError, match="upgrade"):
        FEATURE_INDEX.read(path)
