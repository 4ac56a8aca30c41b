"""Streams and decoders for tests. Other processes import this module too."""

import os
import re
import time
from pathlib import Path

import numpy as np
from ruamel.yaml import YAML

from pipeline.features.streams.base import Stream
from pipeline.video.sampling import snippets_at_speeds
from tests import videos


class FrameNumbers(Stream):
    """Gives the first and last frame number of each snippet, and counts its work."""

    def __init__(self, version=1, spoil=None):
        self.identity = {"version": version}
        self.spoil = spoil
        self.calls = []

    @property
    def snippets(self):
        return sum(self.calls)

    def __call__(self, snippets):
        self.calls.append(len(snippets))
        rows = np.float32([[videos.number_of(s.frames[n]) for n in (0, -1)] for s in snippets])
        return self.spoil(rows) if self.spoil else rows


def documented_example():
    """The source of brightness.py and the params that name it, from the manual."""
    page = (Path(__file__).parents[1] / "docs/how-to/add-a-stream.md").read_text()
    source = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    params = re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1]
    return source, YAML(typ="safe").load(params)


def faulty_decoder(path, span, speeds):
    """Dies or hangs midway, as FFmpeg can, on the spans that start at 1 and 8 seconds."""
    for item in snippets_at_speeds(Path(path), span, speeds):
        yield item
        if span.start_seconds == 1:
            os.kill(os.getpid(), 11)
        if span.start_seconds == 8:
            time.sleep(600)


class LoadCounter(FrameNumbers):
    """Leaves a file, named after its process, each time that it is loaded."""

    def __init__(self, folder, spoil):
        super().__init__(spoil=spoil)
        self.folder = folder

    def load(self):
        (self.folder / f"{os.getpid()}-{time.time_ns()}").touch()


def note_node(folder, doomed, rows):
    """Records that this Ray node is working. The doomed node never finishes its task."""
    import ray

    node = ray.get_runtime_context().get_node_id()
    (folder / node).touch()
    time.sleep(600 if node == doomed else 0.05)
    return rows
