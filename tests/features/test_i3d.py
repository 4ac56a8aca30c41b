import re
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from pipeline.cli import verify
from pipeline.compute.device import best_device, full_float32
from pipeline.errors import UserError
from pipeline.features.backbones import i3d_check
from pipeline.features.backbones.i3d import load_i3d
from pipeline.features.streams import open_streams
from pipeline.video.decode import Span
from pipeline.video.sampling import read_snippets
from pipeline.video.snippet import Snippet
from tests import videos
from tests.i3d_weights import flow_checkpoint


def test_bfloat16_stays_close_to_float32(real_data, i3d_checkpoint):
    frames = np.load(real_data / "expected/i3d_rgb.npz")["frames"]
    video = torch.from_numpy(frames[None, :, ::3, ::3]) / 127.5 - 1  # Small: it may be emulated.
    exact = load_i3d(i3d_checkpoint, 3)(video)
    rounded = load_i3d(i3d_checkpoint, 3).tuned_for(best_device(), torch.bfloat16)
    assert torch.cosine_similarity(rounded(video.to(best_device())).cpu(), exact) > 0.9995


def test_it_matches_an_independent_implementation(real_data, i3d_checkpoint):
    expected = np.load(real_data / "expected/i3d_rgb.npz")
    settings = {"weights": str(i3d_checkpoint), "precision": "float32"}
    stream = open_streams({"i3d_rgb": settings})["i3d_rgb"]
    stream.load()
    framed = np.pad(expected["frames"], [(0, 0), (16, 16), (58, 58), (0, 0)])
    snippets = [Snippet(list(images), [], list(range(16)), []) for images in (framed[::-1], framed)]
    with full_float32():
        _, features = stream(snippets)  # The other snippet must not change the result.
    np.testing.assert_allclose(features, expected["features"].ravel(), rtol=0, atol=1e-4)
    logits = load_i3d(i3d_checkpoint, 3).logits(torch.from_numpy(features))
    np.testing.assert_allclose(logits, expected["logits"].ravel(), rtol=0, atol=1e-4)


def test_verify_compares_weights_with_the_published_logits(
    real_data, i3d_checkpoint, tmp_path, monkeypatch, capsys
):
    expected = np.load(real_data / "expected/i3d_rgb.npz")
    np.save(tmp_path / "sample.npy", expected["frames"][None] / 127.5 - 1)
    with pytest.raises(UserError, match=r"but DeepMind has 227 and 87\.1089"):
        verify.run(tmp_path / "sample.npy", i3d_checkpoint)
    monkeypatch.setattr(i3d_check, "PLAYING_CRICKET", expected["logits"].argmax())
    monkeypatch.setitem(i3d_check.PUBLISHED, 3, (None, np.linalg.norm(expected["logits"])))
    verify.run(tmp_path / "sample.npy", i3d_checkpoint)
    assert "agrees with DeepMind's result" in capsys.readouterr().out


def test_the_other_published_layout_loads_the_same(tmp_path, i3d_checkpoint):
    branches = {"b0": "0", "b1a": "1.0", "b1b": "1.1", "b2a": "2.0", "b2b": "2.1", "b3b": "3.1"}

    def rename(key):
        key = re.sub(r"\.(b\d[ab]?)\.", lambda match: f".branch_{branches[match[1]]}.", key)
        return key.lower().replace(".bn.", ".batch3d.").replace("logits", "conv3d_0c_1x1")

    torch.save({rename(k): v for k, v in torch.load(i3d_checkpoint).items()}, tmp_path / "a.pth")
    ours, theirs = (load_i3d(path, 3).state_dict() for path in (i3d_checkpoint, tmp_path / "a.pth"))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


@pytest.mark.parametrize("fault", ["missing", "extra", "nan", "channels", "junk"])
def test_loading_is_strict(tmp_path, i3d_checkpoint, fault):
    state = torch.load(i3d_checkpoint)
    if fault == "missing":
        del state["Mixed_4c.b0.bn.bias"]
    if fault == "extra":
        state["head.weight"] = torch.zeros(1)
    if fault == "nan":
        state["Mixed_4c.b0.bn.bias"][0] = torch.nan
    torch.save(state, tmp_path / "a.pt")
    if fault == "junk":
        (tmp_path / "a.pt").write_text("<html>")
    with pytest.raises(UserError, match=r"a\.pt is not an I3D checkpoint"):
        load_i3d(tmp_path / "a.pt", 2 if fault == "channels" else 3)


def test_the_checkpoint_is_read_once(i3d_checkpoint, monkeypatch):
    monkeypatch.setattr(torch, "load", load := Mock(wraps=torch.load))
    open_streams({"i3d_rgb": {"weights": str(i3d_checkpoint)}})["i3d_rgb"].ensure_loaded()
    assert load.call_count == 1


@pytest.mark.parametrize("algorithm", ["tvl1", "dis"])
def test_the_flow_stream_clips_flow_at_20_px_and_scales_it(tmp_path, algorithm):
    options = {"weights": str(flow_checkpoint()), "flow": algorithm}
    stream = open_streams({"i3d_flow": options})["i3d_flow"]
    assert stream.identity["flow"] == algorithm
    stream.load()
    (snippet,) = read_snippets(videos.write(tmp_path / "a.mp4", videos.panning(1, 25, 0.5)), Span())
    # With eight times the speed, the flow is past the limit.
    faster = replace(snippet, seconds=[seconds / 8 for seconds in snippet.seconds])
    flow = stream._input([snippet, faster]).cpu()
    assert flow.shape == (2, 16, 224, 224, 2)
    medians = flow.flatten(1, 3).median(dim=1).values
    np.testing.assert_allclose(medians, [[0.5 * 256 / 25 / 20, 0], [1, 0]], atol=0.02)
