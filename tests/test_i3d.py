import re

import numpy as np
import pytest
import torch

from pipeline.device import best_device
from pipeline.errors import UserError
from pipeline.features.i3d import load_i3d
from pipeline.features.streams import open_streams
from pipeline.video.decode import Span
from pipeline.video.sampling import read_snippets
from pipeline.video.snippet import Snippet
from tests import videos


def test_it_matches_an_independent_implementation(real_data, i3d_checkpoint):
    expected = np.load(real_data / "expected/i3d_rgb.npz")
    stream = open_streams({"i3d_rgb": {"weights": str(i3d_checkpoint)}})["i3d_rgb"]
    stream.load()
    framed = np.pad(expected["frames"], [(0, 0), (16, 16), (58, 58), (0, 0)])
    (features,) = stream([Snippet(list(framed), [], list(range(16)), [])])
    np.testing.assert_allclose(features, expected["features"].ravel(), rtol=0, atol=1e-4)
    logits = load_i3d(i3d_checkpoint, 3).logits(torch.from_numpy(features))
    np.testing.assert_allclose(logits, expected["logits"].ravel(), rtol=0, atol=1e-4)


def test_the_other_published_layout_loads_the_same(tmp_path, i3d_checkpoint):
    branches = {"b0": "0", "b1a": "1.0", "b1b": "1.1", "b2a": "2.0", "b2b": "2.1", "b3b": "3.1"}

    def rename(key):
        key = re.sub(r"\.(b\d[ab]?)\.", lambda match: f".branch_{branches[match[1]]}.", key)
        return key.lower().replace(".bn.", ".batch3d.").replace("logits", "conv3d_0c_1x1")

    torch.save({rename(k): v for k, v in torch.load(i3d_checkpoint).items()}, tmp_path / "a.pth")
    ours, theirs = (load_i3d(path, 3).state_dict() for path in (i3d_checkpoint, tmp_path / "a.pth"))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


@pytest.mark.parametrize("fault", ["missing", "extra", "channels", "junk"])
def test_loading_is_strict(tmp_path, i3d_checkpoint, fault):
    state = torch.load(i3d_checkpoint)
    if fault == "missing":
        del state["Mixed_4c.b0.bn.bias"]
    if fault == "extra":
        state["head.weight"] = torch.zeros(1)
    torch.save(state, tmp_path / "a.pt")
    if fault == "junk":
        (tmp_path / "a.pt").write_text("<html>")
    with pytest.raises(UserError, match=r"a\.pt is not an I3D checkpoint"):
        load_i3d(tmp_path / "a.pt", 2 if fault == "channels" else 3)


def test_the_flow_stream_feeds_the_network_flow_over_twenty(tmp_path, i3d_checkpoint):
    # The published flow weights are out of reach, so the RGB stem is averaged to two channels.
    state = torch.load(i3d_checkpoint)
    stem = "Conv3d_1a_7x7.conv3d.weight"
    state[stem] = state[stem].mean(dim=1, keepdim=True).repeat(1, 2, 1, 1, 1)
    torch.save(state, tmp_path / "flow.pt")
    settings = {"weights": str(tmp_path / "flow.pt"), "flow": "dis"}
    stream = open_streams({"i3d_flow": settings})["i3d_flow"]
    stream.load()
    path = videos.write(tmp_path / "a.mp4", videos.panning(1, short_sides_per_second=1))
    features = stream(list(read_snippets(path, Span())))

    def distance_to_uniform_flow(right_px):
        flow = torch.tensor([right_px / 20, 0]).expand(1, 16, 224, 224, 2)
        network = load_i3d(tmp_path / "flow.pt", 2).to(best_device())
        return np.linalg.norm(network(flow.to(best_device())).cpu().numpy() - features)

    assert min([-10, 0, 5, 10, 20], key=distance_to_uniform_flow) == round(256 / 25)
