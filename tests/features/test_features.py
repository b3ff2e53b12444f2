import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from foveal import FovealError
from foveal.features import Appearance, Pixels
from foveal.foreground.framing import central_square
from foveal.numerics.resize import resize


@given(st.integers(1, 40), st.integers(1, 40), st.floats(0, 1), st.floats(0, 1), st.sampled_from([(), (3,)]))
def test_shrinking_averages_over_areas(height, width, down, across, channels):
    pixels = np.random.default_rng(0).random((height, width, *channels), np.float32)
    rows, columns = max(int(down * height), 1), max(int(across * width), 1)
    fine = pixels.repeat(rows, 0).repeat(columns, 1).astype(float)
    expected = fine.reshape(rows, height, columns, width, *channels).mean(axis=(1, 3))
    assert resize(pixels, columns, rows) == pytest.approx(expected, abs=1e-5)


def test_pixels_are_block_means_of_brightness(rng):
    image = rng.integers(0, 256, (32, 32, 3), np.uint8)
    expected = (image @ [0.299, 0.587, 0.114]).reshape(16, 2, 16, 2).mean(axis=(1, 3)).ravel() / 255
    assert Pixels().transform([image])[0] == pytest.approx(expected, abs=0.003)


@pytest.mark.parametrize("features", [Pixels(color=True), Appearance()])
def test_types_and_batches_do_not_change_the_vectors(features, rng):
    grey = rng.integers(0, 256, (64, 64), np.uint8)
    colour = np.dstack([grey] * 3)
    forms = [grey, colour, colour / 255, colour.astype(np.uint16) * 257, np.dstack([colour, grey | 255])]
    alone = features.transform([grey])
    assert features.transform(forms) == pytest.approx(np.repeat(alone, len(forms), axis=0), abs=3e-3)


def test_appearance_tells_a_mirror_image_only_by_its_handedness(rng):
    image = ndimage.gaussian_filter(rng.integers(0, 256, (64, 64, 3), np.uint8), (2, 2, 0))
    pair = [image, image[:, ::-1]]
    assert np.subtract(*Appearance(handedness=0).transform(pair)) == pytest.approx(0, abs=1e-4)
    assert np.abs(np.subtract(*Appearance().transform(pair))).max() > 1e-3


@pytest.mark.parametrize("features", [Appearance(size=50), Appearance(grid=3), Pixels(0)])
def test_bad_settings_are_refused(features):
    with pytest.raises(FovealError, match="must be"):
        features.transform([np.ones((9, 9), np.uint8)])


def test_camera_frames_lose_their_sides_and_long_crops_do_not(rng):
    image = rng.integers(0, 256, (18, 54), np.uint8)
    assert np.array_equal(central_square(image[:, :32], 18), image[:, 7:25])
    assert np.array_equal(central_square(image, 18), resize(image, 18, 18))
