"""The library leaves the settings of the program that calls it as it found them."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import cv2
import pytest
import torch
import transformers

from pipeline.compute.jobs import StoredWork, complete
from pipeline.features.run_streams import ClipJob, extract_clips
from pipeline.features.streams import open_streams
from pipeline.features.views import View
from pipeline.video.decode import Span
from tests import videos
from tests.streams import FrameNumbers


def process_settings():
    with ThreadPoolExecutor(1) as new_thread:
        default_threads = new_thread.submit(torch.get_num_threads).result()
    return {
        "torch threads": torch.get_num_threads(),
        "torch threads in a new thread": default_threads,
        "OpenCV threads": cv2.getNumThreads(),
        "TF32": torch.backends.cudnn.conv.fp32_precision,
        "gradients": torch.is_grad_enabled(),
        "transformers log": transformers.logging.get_verbosity(),
        "transformers bars": transformers.logging.is_progress_bar_enabled(),
    }


@pytest.fixture
def host_settings(monkeypatch):
    """Gives the host three threads, and fails the test if the allocator is tuned."""

    class GuardedLibrary(ctypes.CDLL):
        def mallopt(self, *_):
            pytest.fail("The allocator was tuned.")

    monkeypatch.setattr(ctypes, "CDLL", GuardedLibrary)
    before = process_settings()
    torch.set_num_threads(3)
    cv2.setNumThreads(3)
    yield process_settings()
    torch.set_num_threads(before["torch threads"])
    cv2.setNumThreads(before["OpenCV threads"])


@pytest.fixture
def extraction(tmp_path):
    path = videos.write(tmp_path / "a.mp4", videos.numbered(25))
    jobs = [ClipJob(key, path, Span(), ["stream"]) for key in "ab"]
    return lambda stream: extract_clips({"stream": View(stream)}, jobs)


def test_extraction_uses_one_thread_for_each_operation_and_then_restores(host_settings, extraction):
    inside = []
    list(extraction(FrameNumbers(spoil=lambda rows: inside.append(process_settings()) or rows)))
    assert [inside[0][key] for key in ("torch threads", "OpenCV threads", "TF32")] == [1, 1, "ieee"]
    assert process_settings() == host_settings


def test_loading_and_running_a_model_changes_nothing(host_settings, extraction):
    (stream,) = open_streams({"image_model": {"size_px": 32}}).values()
    list(extraction(stream))
    assert process_settings() == host_settings


def test_settings_return_after_an_error(host_settings, extraction):
    with pytest.raises(IndexError):
        list(extraction(FrameNumbers(spoil=lambda rows: rows[9])))
    assert process_settings() == host_settings


def test_settings_return_when_extractions_overlap_and_stop_early(host_settings, extraction):
    first, second = extraction(FrameNumbers()), extraction(FrameNumbers())
    next(first)
    next(second)
    first.close()
    second.close()
    assert process_settings() == host_settings


def test_training_in_this_process_changes_nothing(host_settings, tmp_path):
    class Job(StoredWork):
        key = "job"

        def rough_seconds(self):
            return 0

        def write_result(self, folder):
            folder.mkdir()
            (folder / "threads").write_text(str(torch.get_num_threads()))

    complete({tmp_path / "out": Job()})
    assert (tmp_path / "out/threads").read_text() == "1"
    assert process_settings() == host_settings
