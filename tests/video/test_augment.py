import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from pipeline.video import augment
from pipeline.video.snippet import Snippet
from tests import videos

PICTURE = videos.panning(0.04, height=64)[0]


@given(st.sampled_from([augment.draw_weak, augment.draw_strong]), st.integers(0, 10_000))
def test_all_frames_get_the_same_augmentation(draw, seed):
    snippet = Snippet([PICTURE, PICTURE.copy()], [0, 1], [0, 1], [])
    first, second = augment.augmented(snippet, draw(np.random.default_rng(seed))).frames
    assert (first.shape, first.dtype) == (PICTURE.shape, np.uint8)
    np.testing.assert_array_equal(first, second)


def test_weak_views_flip_half_of_the_time_and_shift_up_to_an_eighth():
    marked = np.zeros((80, 160, 3), np.uint8)
    marked[40, 50] = 255
    views = (augment.draw_weak(np.random.default_rng(seed))(marked) for seed in range(400))
    down, right = np.array([np.argwhere(view[..., 0])[0] for view in views]).T
    flipped = right > 80
    assert flipped.mean() == pytest.approx(0.5, abs=0.07)
    assert (down.min(), down.max()) == (30, 50)
    assert np.abs(right - np.where(flipped, 109, 50)).max() == 20


@pytest.mark.parametrize("name", augment.OPERATIONS)
def test_every_strong_operation_but_the_identity_changes_the_picture(name):
    operation, low, _ = augment.OPERATIONS[name]
    dull = PICTURE // 2
    assert np.array_equal(operation(Image.fromarray(dull), low), dull) == (name == "identity")


def test_views_change_only_with_their_version():
    """If this fails, raise the version, or stored views would be stale."""
    means = [
        draw(np.random.default_rng(seed))(PICTURE)[:16, :16].mean()
        for draw in (augment.draw_weak, augment.draw_strong)
        for seed in range(3)
    ]
    assert augment.ALGORITHM_VERSION == 1
    assert means == pytest.approx([111.7, 110.2, 128.4, 131.6, 120.7, 127.8], abs=0.5)
