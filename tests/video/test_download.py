"""Downloads with the real yt-dlp, from a server on this machine."""

from functools import partial
from pathlib import Path

import av
import pytest
import yt_dlp

from pipeline.config.params import Dataset, Download
from pipeline.errors import UserError
from pipeline.storage.files import fingerprint
from pipeline.storage.schemas import ACTION_ROWS, ANNOTATIONS
from pipeline.storage.tables import records
from pipeline.video.clips import obtain_clips, source_of
from pipeline.video.decode import Span, read_frames
from pipeline.video.download import downloader as download
from pipeline.video.download import web
from tests import videos
from tests.server import Broken, serving

SETTINGS = {"workers": 2, "pause_seconds": 0, "retries": 0}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    return {
        suffix: videos.write(folder / f"a{suffix}", videos.numbered(250)).read_bytes()
        for suffix in (".mp4", ".webm", ".ts")
    }


@pytest.fixture
def source(sources):
    return sources[".mp4"]


def obtain(clips, folder="no folder", missing_clips="download", name="set", **settings):
    columns = ["clip_id", "video_id", "url", "start_seconds", "end_seconds"]
    rows = ANNOTATIONS.of(dict(zip(columns, clip, strict=True)) for clip in clips)
    rows["dataset"] = rows["clip_id"].str.extract("^(.*):", expand=False).fillna("set")
    dataset = Dataset(captions="", clips=str(folder), missing_clips=missing_clips)
    return obtain_clips(rows, name, dataset, Download(**SETTINGS | settings))


def reasons_of(obtained):
    """Why each clip was dropped, or None for a clip that was kept."""
    return [clip["dropped"] for clip in records(obtained.clips)]


def first_seconds(address, names):
    return [(name, name, f"{address}/{name}.mp4", 0.0, 1.0) for name in names]


def times_asked(asked, name):
    return sum(request.path == f"/{name}.mp4" for request in asked)


@pytest.mark.parametrize("suffix", [".mp4", ".webm"])
def test_spans_are_cut_to_the_frame_and_kept(own_store, sources, suffix):
    spans = [(0.0, 2.0), (1.0, 3.0), (6.2, 7.0), (8.0, 10.0)]
    with serving({f"/a{suffix}": sources[suffix]}) as (address, asked):
        wanted = [(f"c{span}", "a", f"{address}/a{suffix}", *span) for span in spans]
        clips = obtain(wanted).clips
        assert len(asked) == 2  # yt-dlp looks at the address, then downloads it.
        assert obtain(wanted).clips.equals(clips)
        assert len(asked) == 2
    for (start, end), path in zip(spans, clips["path"], strict=True):
        frames = list(read_frames(own_store / path, Span()))
        shown = [videos.number_of(frame.image) for frame in frames]
        assert shown == list(range(round(25 * start), round(25 * end)))
        assert frames[-1].end_seconds == pytest.approx(end - start)


def test_a_clip_is_stored_by_address_and_span_and_its_box_is_cut_later(own_store, source):
    box = [0, 0, 0.5, 0.5]
    dataset = Dataset(captions="", clips="no folder", missing_clips="download")
    with serving({"/a.mp4": source}) as (address, _):
        url = f"{address}/a.mp4"
        row = {"dataset": "set", "clip_id": "c", "url": url, "end_seconds": 1.5, "box": box}
        obtained = obtain_clips(ACTION_ROWS.of([row]), "set", dataset, Download(**SETTINGS))
    file, span = source_of(records(obtained.clips)[0])
    assert file == own_store / "downloads" / fingerprint(url) / "0.000-1.500.mp4"
    assert span == Span(box=box)
    assert next(read_frames(file, Span())).image.shape == (256, 320, 3)


def test_datasets_share_one_download(source):
    with serving({"/a.mp4": source}) as (address, asked):
        wanted = [(f"{n}:c", "a", f"{address}/a.mp4", s, s + 1) for n, s in [("x", 0), ("y", 5)]]
        for name in "xy":
            (clip,) = records(obtain(wanted, name=name).clips)
            assert (clip["clip_id"], clip["dropped"]) == (f"{name}:c", None)
    assert len(asked) == 2


def test_each_failure_is_a_row_and_only_temporary_ones_are_tried_again(source):
    answers = {"/ok.mp4": source, "/down.mp4": 500, "/captcha.mp4": b"junk" * 999, "/shut.mp4": 401}
    with serving(answers) as (address, asked):
        wanted = first_seconds(address, ["ok", "gone", "down", "captcha", "shut"])
        wanted += [("late", "ok", f"{address}/ok.mp4", 9.0, 20.0), ("x", "x", "a.mp4", 0.0, 1.0)]
        obtained = obtain(wanted)
        reasons = [None, "gone", "try_again", "try_again", "restricted", "too_short", "bad_address"]
        assert reasons_of(obtained) == reasons
        assert obtained.status[["video_id", "status", "clips", "obtained"]].to_numpy().tolist()[
            :2
        ] == [
            ["ok", "too_short", 2, 1],
            ["gone", "gone", 1, 0],
        ]
        answers["/down.mp4"] = source
        assert reasons_of(obtain(wanted)) == [None, "gone", None, *reasons[3:]]
    assert (times_asked(asked, "gone"), times_asked(asked, "ok")) == (1, 2)


@pytest.mark.parametrize("fault", [500, "closes", "stalls", "trickles"])
def test_a_broken_transfer_is_never_accepted_and_is_retried(own_store, source, fault):
    bad = fault if fault == 500 else Broken(source, fault)
    with serving({"/a.mp4": bad, "/b.mp4": [bad, bad, source]}) as (address, _):
        impatient = partial(obtain, stall_seconds=0.5)
        assert reasons_of(impatient(first_seconds(address, "a"))) == ["try_again"]
        assert not list(own_store.rglob("*.mp4"))
        assert reasons_of(impatient(first_seconds(address, "b"), retries=3)) == [None]


def test_a_file_that_was_cut_short_on_the_server_is_refused(tmp_path, sources):
    whole = sources[".webm"]
    answers = {"/a.webm": whole[: len(whole) * 9 // 10]}
    with serving(answers) as (address, _):
        wanted = [("c", "a", f"{address}/a.webm", 7.0, 9.5)]
        assert "damaged" in obtain(wanted).clips["detail"].item()
        answers["/a.webm"] = whole
        assert reasons_of(obtain(wanted)) == [None]


def test_a_missing_fragment_fails_the_video_but_it_is_tried_again(sources):
    cut = 188 * (len(sources[".ts"]) // 376)  # Between two of the stream's packets.
    parts = "".join(f"#EXTINF:5,\n{n}.ts\n" for n in (0, 1))
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:5\n{parts}#EXT-X-ENDLIST\n"
    answers = {"/a.m3u8": playlist.encode(), "/0.ts": sources[".ts"][:cut]}
    with serving(answers) as (address, _):
        wanted = [("c", "a", f"{address}/a.m3u8", 0.0, 1.0)]
        assert reasons_of(obtain(wanted)) == ["try_again"]
        answers["/1.ts"] = sources[".ts"][cut:]
        assert reasons_of(obtain(wanted)) == [None]


def test_one_refusal_is_waited_out(source):
    with serving({"/a.mp4": [429, source]}) as (address, asked):
        obtained = obtain(first_seconds(address, "a"), pause_seconds=0.05)
    assert (reasons_of(obtained), obtained.why_stopped) == ([None], None)
    assert asked[1].seconds - asked[0].seconds > 0.05 * download.PAUSES_AFTER_REFUSAL


def test_repeated_refusals_stop_the_run_and_the_next_one_resumes(source):
    answers = {"/a.mp4": source} | {f"/{name}.mp4": 429 for name in "bcd"}
    with serving(answers) as (address, asked):
        stopped = obtain(first_seconds(address, "abcd"), workers=1)
        assert stopped.status["status"].to_list() == ["ok", "refused", "not_tried", "not_tried"]
        assert len(asked) == 2 + 3
        with pytest.raises(
            UserError, match=r"(?s)refused this machine 3 times.*COOKIES.*run again"
        ):
            stopped.check(Download(**SETTINGS, min_coverage=0), Path("status.csv"))
        answers.update(dict.fromkeys(answers, source))
        assert obtain(first_seconds(address, "abcd")).status["status"].to_list() == ["ok"] * 4
    assert times_asked(asked, "a") == 2


def test_a_dead_network_stops_the_run_but_known_failures_do_not(monkeypatch):
    monkeypatch.setattr(download, "MAX_FAILURES_IN_A_ROW", 2)
    with serving({f"/{name}.mp4": 503 for name in "abc"}) as (address, _):
        assert "2 videos in a row" in obtain(first_seconds(address, "abc"), workers=1).why_stopped
        assert obtain(first_seconds(address, "abc"), workers=1).why_stopped is None


def test_too_low_a_coverage_fails(source):
    with serving({"/a.mp4": source}) as (address, _):
        obtained = obtain(first_seconds(address, "abc"))
    obtained.check(Download(**SETTINGS, min_coverage=0.3), Path("status.csv"))
    with pytest.raises(UserError, match=r"(?s)Only 33.3%.*gone 2.*status\.csv"):
        obtained.check(Download(**SETTINGS), Path("status.csv"))


def test_workers_share_one_pace(monkeypatch):
    clock = []
    monkeypatch.setattr(download, "fetch_clips", lambda *_: clock.append(download.time.monotonic()))
    obtain(first_seconds("http://127.0.0.1", "abcde"), workers=4, pause_seconds=0.1)
    assert len(clock) == 5
    assert clock[-1] - clock[0] > 0.3


def test_cookies_reach_the_site_and_nothing_else(tmp_path, own_store, monkeypatch, capfd, source):
    line = "127.0.0.1\tFALSE\t/\tFALSE\t0\tSID\tsecret\n"
    (jar := tmp_path / "jar").write_text(text := f"# Netscape HTTP Cookie File\n{line}")
    monkeypatch.setenv("ADVERBS_COOKIES", str(jar))
    with serving({"/a.mp4": source, "/b.mp4": 500}) as (address, asked):
        obtained = obtain(first_seconds(address, "ab"))
        assert {request.cookie for request in asked} == {"SID=secret"}
        assert jar.read_text() == text
        jar.write_text(text + line.replace("\t", " "))
        with pytest.raises(UserError, match="not a cookie") as refusal:
            obtain(first_seconds(address, "b"))
    written = [path.read_bytes() for path in own_store.rglob("*") if path.is_file()]
    assert "secret" not in f"{written}{capfd.readouterr()}{records(obtained.status)}{refusal.value}"


def test_the_smallest_picture_that_reaches_256_px_is_chosen(tmp_path):
    def stream(height):
        path = videos.write(tmp_path / f"{height}.ts", videos.panning(1, height=height))
        return path.read_bytes()

    answers = {"/a.m3u8": b"#EXTM3U\n"}
    for height in (144, 288, 480):
        size = f"BANDWIDTH={height}000,RESOLUTION={height * 5 // 4}x{height}"
        answers["/a.m3u8"] += f"#EXT-X-STREAM-INF:{size}\n{height}.m3u8\n".encode()
        media = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{height}.ts\n#EXT-X-ENDLIST\n"
        answers |= {f"/{height}.m3u8": media.encode(), f"/{height}.ts": stream(height)}
    with serving(answers) as (address, _):
        path = web.download_video(f"{address}/a.m3u8", tmp_path / "out", Download(**SETTINGS), [])
    with av.open(path) as container:
        assert container.streams.video[0].height == 288


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ("Video unavailable. This content isn't available, try again later.", "refused"),
        ("Sign in to confirm you\u2019re not a bot", "refused"),
        ("Sign in to confirm your age", "restricted"),
        ("The uploader has not made this video available in your country", "restricted"),
        ("Video unavailable. This video has been removed by the uploader", "gone"),
        ("Video unavailable", "try_again"),
        ("All player responses are invalid. Your IP is likely being blocked by Youtube", "refused"),
        ("Video unavailable. This content isn\u2019t available.", "refused"),
        ("This video requires payment to watch.", "restricted"),
        ("This video is only available to Music Premium members", "restricted"),
        ("unable to download video data: HTTP Error 404: Not Found", "try_again"),
        ("Unable to extract player; please report this issue on", "downloader_fault"),
    ],
)
def test_youtubes_messages_are_classified(message, reason):
    assert web.classify_failure(message) == reason


def test_a_folder_holds_cut_clips_or_whole_sources(tmp_path):
    (tmp_path / "deep").mkdir()
    for name in ("deep/c1.MP4", "v_-b.mkv", "c3.txt", "A title [abcdefghijk].webm"):
        (tmp_path / name).write_text(name)
    wanted = [
        (f"c{n}", id, "", 5.0, 9.0) for n, id in enumerate(["a", "-b", "c", "abcdefghijk"], 1)
    ]
    clips = obtain(wanted, tmp_path, "count").clips
    assert [(clip["start_seconds"], clip["dropped"]) for clip in records(clips)] == [
        (None, None),
        (5.0, None),
        (None, "not_in_folder"),
        (5.0, None),
    ]
    (tmp_path / "deep/c1.webm").write_text("another video")
    with pytest.raises(UserError, match="each could be c1"):
        obtain(wanted, tmp_path, "count")


def test_downloads_lie_outside_the_study_and_earlier_ones_are_moved_there(
    source, tmp_path, monkeypatch
):
    study = tmp_path / "study"
    study.mkdir()
    monkeypatch.chdir(study)
    monkeypatch.setenv("ADVERBS_STORE", ".store")  # Where release 0.1.0 put them.
    with serving({"/a.mp4": source}) as (address, asked):
        wanted = [("c", "v", f"{address}/a.mp4", 1, 2)]
        before = obtain(wanted).clips
        requests = len(asked)
        monkeypatch.delenv("ADVERBS_STORE")
        monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home"))
        assert source_of(records(before)[0])[0].is_relative_to(study)
        after = obtain(wanted).clips
        assert after.equals(before)
        assert len(asked) == requests
    assert not list(study.rglob("*.mp4"))
    file, _ = source_of(records(after)[0])
    assert file.is_relative_to(tmp_path / "home")
    assert file.is_file()


@pytest.mark.parametrize(
    ("message", "requests"),
    [
        ("This video is unavailable", [20, 20]),
        ("This video requires payment to watch.", [30, 30]),
        ("All player responses are invalid. Your IP is likely being blocked by Youtube", [3, 3]),
        ("A block in words that nobody has seen", [80, 80]),
    ],
)
def test_how_often_youtube_is_asked_in_a_run_and_in_the_next(monkeypatch, message, requests):
    asked = []

    def refuse(_, url):
        asked.append(url)
        raise yt_dlp.utils.DownloadError(f"ERROR: [youtube] abc: {message}")

    monkeypatch.setattr(yt_dlp.YoutubeDL, "extract_info", refuse)
    monkeypatch.setattr(yt_dlp.YoutubeDL, "add_default_info_extractors", lambda _: None)
    for expected in requests:
        before = len(asked)
        obtain(first_seconds("http://127.0.0.1", map(str, range(30))), workers=1, retries=3)
        assert len(asked) - before == expected
    assert len(set(asked)) == (2 if requests[0] == 3 else 30)  # A rerun starts with the others.


def test_warnings_are_shown_once_and_an_upscaled_format_is_never_chosen(tmp_path, capsys):
    def video(name, height):
        sizes = {"width": height * 16 // 9, "height": height}
        return {
            "format_id": name,
            "url": "http://127.0.0.1/a",
            "vcodec": "avc1",
            "acodec": "none",
        } | sizes

    formats = [video("160", 144), video("133", 240), video("134-sr", 360)]
    with yt_dlp.YoutubeDL(web._options(tmp_path, Download(**SETTINGS))) as downloader:
        info = {"id": "a", "title": "a", "extractor": "youtube", "formats": formats}
        assert downloader.process_ie_result(info, download=False)["format_id"] == "133"
        for video_id in ("abc", "def"):
            downloader.report_warning(
                f"[youtube] {video_id}: The provided YouTube account cookies are no longer valid."
            )
    assert capsys.readouterr().err.count("cookies are no longer valid") == 1
