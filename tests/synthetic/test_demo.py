import os
import subprocess
import sys

import cv2

from pipeline.config.params import Demo
from pipeline.storage.files import file_sha256
from pipeline.synthetic.demo.datasets import render_demo
from tests.conftest import ROOT

RENDER = """
import pathlib, sys
from pipeline.config.params import Demo
from pipeline.synthetic.demo.datasets import render_demo
render_demo(Demo(seed=0, clips=24), pathlib.Path(sys.argv[1]))
"""


def hashes_under(folder):
    return {file.relative_to(folder): file_sha256(file) for file in folder.rglob("*.*")}


def test_the_same_params_give_the_same_bytes_on_any_number_of_cores(tmp_path):
    # glibc fills new memory according to MALLOC_PERTURB_. So if the encoder reads memory that it
    # never wrote, the files differ in every run of this test, and not just now and then.
    for cores, filler in [("1", "1"), ("3", "85")]:
        environment = os.environ | {"ADVERBS_CORES": cores, "MALLOC_PERTURB_": filler}
        command = [sys.executable, "-c", RENDER, tmp_path / cores]
        subprocess.run(command, cwd=ROOT, env=environment, check=True)
    assert len(list(tmp_path.glob("1/**/*.mp4"))) == 23
    assert hashes_under(tmp_path / "1") == hashes_under(tmp_path / "3")


def test_rendering_leaves_opencvs_threads_as_it_found_them(tmp_path, request):
    before = cv2.getNumThreads()
    request.addfinalizer(lambda: cv2.setNumThreads(before))
    cv2.setNumThreads(3)
    render_demo(Demo(seed=0, clips=24), tmp_path)
    assert cv2.getNumThreads() == 3
