import polars as pl
import pytest

from pipeline.errors import UserError
from pipeline.params import Dataset, Download
from pipeline.video.clips import obtain_clips
from pipeline.video.decode import Span, read_frames
from pipeline.video.download import classify_failure
from tests import videos
from tests.server import serving

SETTINGS = Download(workers=2, pause_seconds=0, retries=0)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("source") / "a.mp4"
    return videos.write(path, videos.numbered(250)).read_bytes()


def obtain(folder, clips, missing_clips="download"):
    columns = ["clip_id", "video_id", "url", "start_seconds", "end_seconds"]
    rows = pl.DataFrame(clips, columns, orient="row").with_columns(dataset=pl.lit("set"))
    dataset = Dataset(format="vatex", captions="", clips=str(folder), missing_clips=missing_clips)
    return obtain_clips(rows, dataset, SETTINGS)


def test_spans_are_cut_to_the_frame_and_kept(tmp_path, own_store, source):
    spans = [(0.0, 2.0), (1.0, 3.0), (6.2, 7.0), (8.0, 10.0)]
    with serving({"/a.mp4": source}) as (address, asked):
        wanted = [(f"c{span}", "a", f"{address}/a.mp4", *span) for span in spans]
        clips = obtain(tmp_path / "empty", wanted)
        assert len(asked) == 2  # yt-dlp looks at the address, then downloads it.
        assert obtain(tmp_path / "empty", wanted).equals(clips)
        assert len(asked) == 2
    for (start, end), path in zip(spans, clips["path"], strict=True):
        frames = list(read_frames(own_store / path, Span()))
        shown = [videos.number_of(frame.image) for frame in frames]
        assert shown == list(range(round(25 * start), round(25 * end)))
        assert frames[-1].end_seconds == pytest.approx(end - start)


def test_each_failure_is_a_row(tmp_path, source):
    answers = {"/ok.mp4": source, "/down.mp4": 500, "/junk.mp4": b"junk" * 999}
    with serving(answers) as (address, asked):
        names = ["ok", "gone", "down", "junk"]
        wanted = [(name, name, f"{address}/{name}.mp4", 0.0, 1.0) for name in names]
        wanted += [("late", "ok", f"{address}/ok.mp4", 9.0, 20.0), ("x", "x", "a.mp4", 0.0, 1.0)]
        reasons = obtain(tmp_path / "empty", wanted)["dropped"].to_list()
        assert reasons == [None, "gone", "try_again", "unreadable", "too_short", "bad_address"]
        answers["/down.mp4"] = source
        assert obtain(tmp_path / "empty", wanted)["dropped"][1:3].to_list() == ["gone", None]
    assert asked.count("/gone.mp4") == 1


def test_a_rate_limit_stops_the_stage(tmp_path):
    with serving({"/a.mp4": 429}) as (address, _), pytest.raises(UserError, match="run again"):
        obtain(tmp_path / "empty", [("c", "a", f"{address}/a.mp4", 0.0, 1.0)])


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ("Video unavailable. This content isn't available, try again later.", "blocked"),
        ("Sign in to confirm you\u2019re not a bot", "blocked"),
        ("Sign in to confirm your age", "restricted"),
        ("Video unavailable. This video has been removed by the uploader", "gone"),
        ("Video unavailable", "try_again"),
    ],
)
def test_youtubes_wordings(message, reason):
    assert classify_failure(message) == reason


def test_a_folder_holds_cut_clips_or_whole_sources(tmp_path):
    (tmp_path / "deep").mkdir()
    for name in ("deep/c1.MP4", "v_-b.mkv", "c3.txt"):
        (tmp_path / name).write_text(name)
    wanted = [("c1", "a", "", 5.0, 9.0), ("c2", "-b", "", 5.0, 9.0), ("c3", "c", "", 5.0, 9.0)]
    clips = obtain(tmp_path, wanted, "count")
    assert clips.select("start_seconds", "dropped").rows() == [
        (None, None),
        (5.0, None),
        (None, "not_in_folder"),
    ]
    (tmp_path / "c1.webm").write_text("another")
    with pytest.raises(UserError, match="each could be c1"):
        obtain(tmp_path, wanted, "count")
