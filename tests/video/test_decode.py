"""Which frames are decoded. If an expected frame changes, raise decode.ALGORITHM_VERSION."""

import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest

from pipeline.errors import BadClipError
from pipeline.video.decode import Span, check_whole, read_frames
from pipeline.video.sampling import read_snippets
from tests import videos
from tests.conftest import ROOT


def numbers(path, span):
    return np.array([list(map(videos.number_of, s.frames)) for s in read_snippets(path, span)])


@pytest.mark.parametrize("rate", [3, 15, 25, Fraction(30000, 1001), 60])
def test_frames_are_chosen_by_time(tmp_path, rate):
    path = videos.write(tmp_path / "a.mp4", videos.numbered(round(3 * rate)), rate)
    wanted = np.arange(3)[:, None] + np.arange(16) / 25
    shown = numbers(path, Span()) / float(rate)
    assert shown.shape == (3, 16)
    assert np.abs(shown - wanted).max() <= 0.5 / rate + 0.002


@pytest.mark.parametrize("suffix", videos.CODECS)
@pytest.mark.parametrize("first_seconds", [0, 8])
def test_a_span_starts_on_its_frame_between_keyframes(tmp_path, suffix, first_seconds):
    path = videos.write(tmp_path / f"a{suffix}", videos.numbered(250), 25, first_seconds)
    for start in (0, 1, 4, 6.2, 8):
        expected = round(25 * start) + np.array([[0], [25]]) + np.arange(16)
        np.testing.assert_array_equal(numbers(path, Span(start, start + 2)), expected)


@pytest.mark.parametrize("quarter_turns", [1, 2, -1])
def test_a_rotation_flag_is_applied(tmp_path, quarter_turns):
    stored = [np.rot90(image, -quarter_turns) for image in videos.numbered(16)]
    path = videos.write(tmp_path / "a.mp4", stored, rotation=90 * quarter_turns)
    assert numbers(path, Span()).tolist() == [list(range(16))]


def test_double_speed_shows_every_other_frame(tmp_path):
    path = videos.write(tmp_path / "a.mp4", videos.numbered(125))
    shown = [list(map(videos.number_of, s.frames)) for s in read_snippets(path, Span(), speed=2)]
    assert shown == [list(range(0, 32, 2)), list(range(50, 82, 2))]


def test_a_short_clip_holds_its_last_frame(tmp_path):
    path = videos.write(tmp_path / "a.mp4", videos.numbered(3))
    assert numbers(path, Span()).tolist() == [[0, 1] + [2] * 14]


@pytest.mark.parametrize("span", [Span(0, 4), Span(5, 5.5)])
def test_a_span_past_the_end_is_refused(tmp_path, span):
    path = videos.write(tmp_path / "a.mp4", videos.numbered(50))
    with pytest.raises(BadClipError) as error:
        numbers(path, span)
    assert error.value.reason == "too_short"


@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>"])
def test_a_file_that_is_not_a_video_is_unreadable(tmp_path, content):
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(BadClipError) as error:
        numbers(tmp_path / "a.mp4", Span())
    assert error.value.reason == "unreadable"


def test_a_file_cut_short_is_not_taken_for_a_whole_clip(tmp_path):
    path = videos.write(tmp_path / "a.mkv", videos.panning(8))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(BadClipError):
        numbers(path, Span())


def test_the_modules_that_decoder_processes_import_stay_light():
    script = "import sys, pipeline.video.sampling, pipeline.video.misread; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert "av" in modules
    assert not {"pandas", "pyarrow", "pydantic", "torch"} & set(modules)


def test_awkward_real_files(real_data):
    shapes = {}
    for path in (real_data / "videos/awkward").iterdir():
        snippets = list(read_snippets(path, Span()))
        seconds = list(read_frames(path, Span()))[-1].end_seconds
        assert len(snippets) == max(round(seconds - 0.14), 1), path.name
        check_whole(path)
        shapes[path.name] = snippets[0].frames[0].shape
    assert {min(shape[:2]) for shape in shapes.values()} == {256}
    assert shapes["nasa_13013_rotated.mp4"] == (456, 256, 3)
    assert shapes["weird_aspect.small.mpg"] == (256, 444, 3)
