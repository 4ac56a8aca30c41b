"""The one-frame baseline relies on `image_model` seeing a single frame of each second."""

import numpy as np

from pipeline.features.streams import open_streams
from tests import videos
from tests.features.test_streams import snippet_of


def test_an_image_model_sees_the_middle_frame_and_no_other():
    stream = open_streams({"picture": {"kind": "image_model", "size_px": 70}})["picture"]
    stream.ensure_loaded()
    pan = videos.panning(1, height=256)
    moving, frozen, another = stream([*map(snippet_of, (pan, [pan[8]] * 17, [pan[0]] * 17))])
    np.testing.assert_allclose(moving, frozen, atol=1e-4)
    assert np.abs(moving - another).max() > 0.01
