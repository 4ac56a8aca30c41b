import numpy as np
import polars as pl
import pytest

from pipeline.errors import UserError
from pipeline.features import extract as extraction
from pipeline.features import shards
from pipeline.features.gather import gather_features
from pipeline.features.streams.base import Stream
from pipeline.files import file_sha256
from pipeline.params import Views
from pipeline.tables import CLIPS, FEATURE_INDEX
from tests import videos

NO_VIEWS = Views(stream=None, draws=1, alone=True)


class FrameNumbers(Stream):
    """Gives the first and last frame number of each snippet, and counts its work."""

    def __init__(self, version=1, spoil=None):
        self.identity, self.snippets, self.spoil = {"version": version}, 0, spoil

    def __call__(self, snippets):
        self.snippets += len(snippets)
        rows = np.float32([[videos.number_of(s.frames[n]) for n in (0, -1)] for s in snippets])
        return self.spoil(rows) if self.spoil else rows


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
    status = gather_features(clips, {"numbers": stream}, NO_VIEWS, out)
    return status, {path.name: path.read_bytes() for path in (out / "numbers").iterdir()}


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


def test_a_damaged_shard_is_redone(tmp_path, clips, own_store):
    _, before = extract(clips, tmp_path / "a", FrameNumbers())
    (shard,) = own_store.rglob("*.npy")
    shard.write_bytes(shard.read_bytes()[:-4] + b"\0\0\0\1")
    assert extract(clips, tmp_path / "b", FrameNumbers())[1] == before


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
    status, _ = extract(pl.concat([clips, bad]), tmp_path / "out", stream)
    assert status["dropped"].to_list() == ["not_finite", None, None, "unreadable", "gone"]
    with pytest.raises(UserError, match=r"None of the 2 clips .* junk, for one, is unreadable"):
        extract(bad, tmp_path / "none", stream)


def test_views_come_from_one_decode_and_are_stored(tmp_path, clips, monkeypatch):
    decoded, read_frames = [], extraction.read_frames
    monkeypatch.setattr(extraction, "read_frames", lambda *a: decoded.append(a) or read_frames(*a))
    for draws, decodes in [(1, 3), (1, 3), (2, 6)]:
        views = Views(stream="numbers", draws=draws, alone=True)
        gather_features(clips, {"numbers": (stream := FrameNumbers())}, views, tmp_path / "out")
        assert len(decoded) == decodes
    assert stream.snippets == 2 * 15  # The new weak and strong draws alone.
    plain, fast, *weak = (
        shards.read_features(tmp_path / f"out/numbers{view}", [("set", "whole")])[0]
        for view in ("", ".fast0", ".weak0", ".weak1")
    )
    assert fast.tolist() == [[first, first + 30] for first in range(0, 300, 50)]
    assert weak[0].shape == plain.shape
    assert len({rows.tobytes() for rows in [plain, *weak]}) > 1


def test_a_table_from_a_later_release_is_refused(tmp_path):
    path = tmp_path / "index.parquet"
    FEATURE_INDEX.of([]).write_parquet(path, metadata={"adverbs_format": "feature_index/2"})
    with pytest.raises(UserError, match="upgrade"):
        FEATURE_INDEX.read(path)
