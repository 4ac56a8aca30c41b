"""Several GPUs of one machine. The processes are real, and the GPUs are pretended."""

import json
import os
import pickle
import threading
from functools import partial

import pytest
import torch

from pipeline.compute import cluster, gpus, jobs
from pipeline.compute.jobs import StoredWork, complete_in_store
from pipeline.compute.threads import cores
from pipeline.errors import UserError
from pipeline.features.run_streams import ClipJob, extract_clips
from pipeline.features.views import View
from pipeline.video.decode import Span
from tests import videos
from tests.compute.workers import after_meeting, gpu_in_use, meet, place_of_items, pretend_gpus
from tests.streams import FrameNumbers, LoadCounter


@pytest.mark.parametrize(
    ("setting", "count", "expected"),
    [
        (None, 3, ["0", "1", "2"]),
        ("5, 2", 2, ["5", "2"]),
        ("GPU-aa,GPU-bb", 2, ["GPU-aa", "GPU-bb"]),
        ("1,-1,0", 1, ["1"]),
        ("0,1", 0, []),  # As with a torch for the CPU.
        ("", 0, []),
    ],
)
def test_the_users_or_slurms_choice_of_gpus_is_kept(monkeypatch, setting, count, expected):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if setting is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", setting)
    monkeypatch.setattr(gpus, "_count", lambda: count)
    assert gpus.visible_gpus() == expected


def test_each_gpu_gets_one_process_with_a_share_of_the_cores(tmp_path, monkeypatch):
    pretend_gpus(monkeypatch, ["5", "2", "7"])
    monkeypatch.setenv("ADVERBS_CORES", "7")
    results = list(cluster.spread(partial(place_of_items, tmp_path, 3), range(50), per_core=2))
    assert sorted(item for item, _ in results) == list(range(50))
    places = sorted({place for _, place in results})
    assert [(gpu, share) for gpu, share, _ in places] == [("2", 2), ("5", 2), ("7", 2)]
    assert cores() == 7


def test_one_item_stays_in_this_process_with_every_core(tmp_path, monkeypatch):
    pretend_gpus(monkeypatch, ["5", "2"])
    results = list(cluster.spread(partial(place_of_items, tmp_path, 1), [0], per_core=2))
    assert results == [(0, ("5", cores(), os.getpid()))]


def test_extraction_on_two_gpus_gives_the_features_of_one(tmp_path, monkeypatch):
    path = videos.write(tmp_path / "a.mp4", videos.numbered(150))
    clips = [ClipJob(str(n), path, Span(n, n + 1), ["stream"]) for n in range(6)]

    def extract(stream):
        results = cluster.spread(partial(extract_clips, {"stream": View(stream)}), clips, 1)
        return {key: features["stream"].tolist() for key, features in results}

    monkeypatch.setenv("ADVERBS_CORES", "2")
    on_one = extract(FrameNumbers())
    pretend_gpus(monkeypatch, ["5", "2"])
    (loads := tmp_path / "loads").mkdir()
    assert extract(LoadCounter(loads, partial(after_meeting, tmp_path / "meeting", 2))) == on_one
    assert len(list(loads.iterdir())) == 2


class Unpicklable(FrameNumbers):
    def load(self):
        self.network = threading.Lock()  # Packed weights cannot be pickled either.


def test_a_stream_that_has_been_used_can_still_be_sent_to_a_worker():
    stream = Unpicklable()
    stream.ensure_loaded()
    sent = pickle.loads(pickle.dumps(stream))
    assert (sent.is_loaded, sent.identity, stream.is_loaded) == (False, stream.identity, True)


class Job(StoredWork):
    """Records its GPU, after `prepare` has returned."""

    gpu_use = "shared"  # This replaces the property, so that each job can set its own.

    def __init__(self, key, gpu_use="shared", prepare=int):
        self.key = key
        self.gpu_use = gpu_use
        self.prepare = prepare

    def rough_seconds(self):
        return 100

    def write_result(self, folder):
        self.prepare()
        folder.mkdir()
        (folder / "place").write_text(json.dumps([gpu_in_use(), os.getpid()]))

    @property
    def place(self):
        return tuple(json.loads((self.result_dir / "place").read_text()))


@pytest.fixture
def groups(monkeypatch):
    """Runs every job in this process, and lists the jobs and the workers' GPUs of each group."""
    found = []
    in_processes = jobs.in_processes

    def recording(work, tasks, workers):
        found.append((len(tasks), [worker["CUDA_VISIBLE_DEVICES"] for worker in workers]))
        return in_processes(work, tasks, [])

    monkeypatch.setattr(jobs, "in_processes", recording)
    pretend_gpus(monkeypatch, ["5", "2"])
    monkeypatch.setenv("ADVERBS_CORES", "16")
    return found


@pytest.mark.parametrize(
    ("uses", "variables", "expected"),
    [
        ({"shared": 20}, {}, [(20, [*"2525252"])]),  # This process is the eighth, on GPU 5.
        ({"shared": 3}, {}, [(3, [*"25"])]),
        ({"shared": 20}, {"ADVERBS_CORES": "4"}, [(20, [*"252"])]),
        ({"shared": 20}, {"ADVERBS_CORES": "1"}, [(20, ["2"])]),
        ({"shared": 20}, {"ADVERBS_RUNS_PER_GPU": "1"}, [(20, ["2"])]),
        ({"none": 3}, {}, [(3, ["-1", "-1"])]),
        ({"shared": 4, "whole": 5, "none": 2}, {}, [(4, [*"252"]), (5, ["2"]), (2, ["-1"])]),
    ],
)
def test_small_runs_share_gpus_and_probes_get_none(groups, monkeypatch, uses, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    complete_in_store(Job(f"{use}{n}", use) for use, count in uses.items() for n in range(count))
    assert groups == expected


def fail(errors):
    if errors:
        raise errors.pop()


def test_a_run_that_fails_on_a_shared_gpu_is_run_again_alone(groups):
    crowded = Job("crowded", prepare=partial(fail, [torch.OutOfMemoryError()]))
    complete_in_store([crowded, *map(Job, "abc")])
    assert (groups, crowded.result_dir.exists()) == ([(4, [*"252"]), (1, [])], True)


@pytest.mark.parametrize(
    ("error", "raised"), [(torch.OutOfMemoryError, UserError), (RuntimeError, RuntimeError)]
)
def test_a_run_that_also_fails_alone_fails_the_stage(groups, error, raised):
    others = [*map(Job, "abc")]
    with pytest.raises(raised):
        complete_in_store([Job("failing", prepare=partial(fail, [error(), error()])), *others])
    assert all(job.result_dir.exists() for job in others)


def test_a_wrong_number_of_runs_is_named(groups, monkeypatch):
    monkeypatch.setenv("ADVERBS_RUNS_PER_GPU", "0")
    with pytest.raises(UserError, match="ADVERBS_RUNS_PER_GPU is '0'"):
        complete_in_store([Job("a")])


def test_three_runs_train_at_once_on_two_gpus(tmp_path, monkeypatch):
    pretend_gpus(monkeypatch, ["5", "2"])
    monkeypatch.setenv("ADVERBS_CORES", "4")
    runs = [Job(key, prepare=partial(meet, tmp_path / "meeting", 3)) for key in "abc"]
    complete_in_store(runs)
    assert sorted(gpu for gpu, _ in {run.place for run in runs}) == ["2", "5", "5"]
