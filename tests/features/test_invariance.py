"""The same motion gives the same I3D features, however it was saved."""

from fractions import Fraction

import numpy as np
import pytest

from pipeline.features.run_streams import ClipJob, extract_clips
from pipeline.features.streams import open_streams
from pipeline.features.views import View
from pipeline.video.decode import Span
from tests import videos
from tests.i3d_weights import flow_checkpoint

SPEED = 0.5  # Short sides a second.
SAME = np.array([0.99, 0.999])  # The cosines for RGB and flow that the manual gives.


def pan(rate=25, speed=SPEED, height=256):
    return videos.panning(0.8, float(rate), speed, height)


def uneven(path):
    ticks = [tick for tick in range(40) if tick % 5 in (0, 1, 3)]
    return videos.write(path, [pan(50)[tick] for tick in ticks], 50, ticks=ticks)


NTSC = Fraction(30000, 1001)
WRITERS = {
    "plain.mp4": lambda path: videos.write(path, pan()),
    "15.mp4": lambda path: videos.write(path, pan(15), 15),
    "29.97.mp4": lambda path: videos.write(path, pan(NTSC), NTSC),
    "60.mp4": lambda path: videos.write(path, pan(60), 60),
    "variable.mkv": uneven,
    "vp9.webm": lambda path: videos.write(path, pan()),
    "late.ts": lambda path: videos.write(path, pan(), first_seconds=8),
    "large.mp4": lambda path: videos.write(path, pan(height=512)),
    "turned.mp4": lambda path: videos.write(path, [np.rot90(i, -1) for i in pan()], rotation=90),
    "slower.mp4": lambda path: videos.write(path, pan(speed=SPEED / 2)),
}


@pytest.fixture(scope="module")
def cosines(tmp_path_factory, i3d_checkpoint):
    """The cosine of each file's features with the plain file's, for each stream."""
    weights = {"i3d_rgb": i3d_checkpoint, "i3d_flow": flow_checkpoint()}
    streams = open_streams({name: {"weights": str(path)} for name, path in weights.items()})
    folder = tmp_path_factory.mktemp("pans")
    jobs = [
        ClipJob(name, write(folder / name), Span(), list(streams))
        for name, write in WRITERS.items()
    ]
    features = dict(extract_clips({name: View(stream) for name, stream in streams.items()}, jobs))
    unit = {
        name: np.array([rows.squeeze(0) / np.linalg.norm(rows) for rows in outcome.values()])
        for name, outcome in features.items()
    }
    return {name: (rows * unit["plain.mp4"]).sum(axis=1) for name, rows in unit.items()}


@pytest.mark.parametrize("name", list(WRITERS)[1:-1])
def test_the_same_motion_gives_the_same_features(cosines, name):
    assert (cosines[name] > SAME).all()


def test_half_the_speed_gives_other_features(cosines):
    assert (cosines["slower.mp4"] < SAME).all()
