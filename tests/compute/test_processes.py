"""Real child processes: how they share work, and how they end."""

import os
import subprocess
import sys
from functools import partial

import psutil
import pytest

from pipeline.compute import isolation, processes
from pipeline.compute.gpus import NO_GPU
from pipeline.compute.isolation import ChildCrashedError, ChildHungError, in_child_process
from pipeline.compute.processes import in_processes
from pipeline.errors import UserError
from tests.compute.workers import (
    NeverArrives,
    colour_of_process,
    hang_and_die_with_status_1,
    has_imported,
    in_workers_only,
    refuse,
    wait_until,
    work_for_ever,
)
from tests.conftest import ROOT


def has_ended(process_id):
    try:
        return psutil.Process(process_id).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_each_task_runs_once_and_each_worker_has_its_own_variables(tmp_path):
    workers = [{"COLOUR": "red"}, {"COLOUR": "blue"}]
    results = list(in_processes(partial(colour_of_process, tmp_path), range(30), workers))
    assert sorted(task for task, _ in results) == list(range(30))
    assert {colour for _, colour in results} == {None, "red", "blue"}


@pytest.mark.parametrize(
    ("work", "message"), [(refuse, "Task 3 is wrong"), (os._exit, "worker process died.*0x3")]
)
def test_a_workers_failure_reaches_the_caller(work, message):
    with pytest.raises(UserError, match=message):
        list(in_workers_only(work, [3], [{}]))


def test_leaving_early_kills_a_busy_worker():
    results = in_workers_only(work_for_ever, [0], [{}])
    worker = next(results)
    results.close()
    assert has_ended(worker)


def test_a_script_needs_no_main_guard_and_its_busy_worker_dies_with_it(tmp_path):
    (tmp_path / "script.py").write_text(
        "from tests.compute.workers import in_workers_only, work_for_ever\n"
        "for worker in in_workers_only(work_for_ever, [0], [{}]): print(worker, flush=True)\n"
    )
    variables = os.environ | {"PYTHONPATH": str(ROOT)}
    command = [sys.executable, tmp_path / "script.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=variables) as script:
        worker = int(script.stdout.readline())
        script.kill()
    wait_until(lambda: has_ended(worker))


def test_work_does_not_wait_for_a_worker_that_is_still_starting():
    assert list(in_processes(NeverArrives(), range(3), [{}])) == [0, 1, 2]


def test_an_early_worker_is_used_once_and_never_for_a_gpu(monkeypatch):
    monkeypatch.setenv("ADVERBS_CORES", "2")
    processes.start_worker_early("wave")
    workers = [{"CUDA_VISIBLE_DEVICES": "1"}, NO_GPU, NO_GPU]
    answers = [list(in_workers_only(has_imported, ["wave"], [worker])) for worker in workers]
    assert answers == [[False], [True], [False]]


def test_an_early_child_has_imported_its_module_and_answers_the_next_request():
    isolation.close_idle()
    assert list(in_child_process(has_imported, "wave")) == [False]
    isolation.start_child_early("wave")
    for _ in range(2):
        assert list(in_child_process(has_imported, "wave")) == [True]


def test_a_positive_status_is_a_crash_unless_python_gave_it():
    with pytest.raises(ChildCrashedError):
        list(in_child_process(os._exit, 3))  # As `abort` ends a process on Windows.
    with pytest.raises(RuntimeError, match="status 1"):
        list(in_child_process(sys.exit, 1))
    access_violation = isolation._cause_of_end(0xC0000005)
    assert isinstance(access_violation, ChildCrashedError)
    assert "0xc0000005" in str(access_violation)


def test_a_hang_is_recognised_where_killing_gives_status_1_as_on_windows(monkeypatch):
    child = isolation.Child({})
    monkeypatch.setattr(child._process, "kill", child._process.terminate)
    child.send(hang_and_die_with_status_1)
    assert next(child.items()) == "ready"
    with pytest.raises(ChildHungError):
        next(child.items(hang_seconds=0.1))
    child.close()
    assert child._process.returncode == 1
