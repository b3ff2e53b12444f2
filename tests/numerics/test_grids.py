import numpy as np
import pytest
from scipy.ndimage import uniform_filter

from foveal.numerics.grids import blur, coverage, mean_under, peaks_on, regridded


def test_boxes_on_a_map_agree_with_counting_pixels(rng):
    values = rng.random((8, 16))
    for left, top, width, height in rng.integers(1, 80, (20, 4)):
        mask, box = np.zeros((160, 160)), np.array([[left, top, left + width, top + height]]) / 160
        mask[top : top + height, left : left + width] = 1 / (width * height)
        shares = mask.reshape(8, 20, 16, 10).sum(axis=(1, 3))
        np.testing.assert_allclose(coverage(box, (8, 16)), shares, atol=1e-6)
        np.testing.assert_array_equal(coverage(box, (8, 16)) > 0, shares > 0)
        assert mean_under(values, box) == pytest.approx((shares * values).sum(), abs=1e-5)


@pytest.mark.parametrize("shape", [(3, 40), (16, 16), (21, 5), (1, 1)])
def test_another_grid_agrees_with_a_common_finer_one(rng, shape):
    values = rng.random(shape)
    fine = values.repeat(16, 0).repeat(16, 1).reshape(16, shape[0], 16, shape[1])
    np.testing.assert_allclose(regridded(values, (16, 16)), fine.mean(axis=(1, 3)), atol=1e-5)
    np.testing.assert_array_equal(peaks_on(values, (16, 16)), fine.max(axis=(1, 3)))


@pytest.mark.parametrize("shape", [(16, 9), (1, 2)])
def test_blur_averages_the_neighbours_that_exist(rng, shape):
    image = rng.random(shape)
    expected = uniform_filter(image, mode="constant") / uniform_filter(np.ones(shape), mode="constant")
    np.testing.assert_allclose(blur(image), expected, atol=1e-6)
