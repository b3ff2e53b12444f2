import numpy as np
import pytest
from sklearn.base import clone

from foveal import FovealError
from foveal.features import Gist
from foveal.features.gabor import gabor_energy


def block_means(maps, rows, columns):
    *lead, height, width = maps.shape
    return maps.reshape(*lead, rows, height // rows, columns, width // columns).mean(axis=(-3, -1))


def opponents(image):
    red, green, blue = np.moveaxis(image / 255, 2, 0)
    return np.array([0.299 * red + 0.587 * green + 0.114 * blue, red - green, (red + green) / 2 - blue])


@pytest.fixture
def image(rng):
    return rng.integers(256, size=(32, 32, 3), dtype=np.uint8).repeat(4, 0).repeat(4, 1)


@pytest.mark.parametrize("color_energy", [False, True])
def test_the_vector_is_normalised_pooled_energy_and_then_colour(image, color_energy):
    planes = opponents(image)
    energy = gabor_energy(planes if color_energy else planes[:1], (5, 9, 17), 6, 16)
    energy /= energy.mean(axis=(0, 1, 2)) + 0.02
    pooled = np.concatenate(
        [block_means(energy, *grid).reshape(-1, 16) for grid in [(4, 4), (16, 1)]], axis=1
    )
    expected = np.concatenate([np.sqrt(pooled), 2 * block_means(planes, 8, 1)], axis=None)
    np.testing.assert_allclose(Gist(color_energy=color_energy).transform([image])[0], expected, atol=1e-5)


@pytest.mark.parametrize(("size", "cells"), [(128, 16), (24, 8), (20, 1)])
def test_cells_hold_the_mean_and_the_variance_of_each_colour(image, size, cells):
    image = image[:size, :size]
    planes, found = opponents(image), Gist(size, cells=cells, grids=(1,)).measure([image], variance=True)
    means = block_means(planes, cells, cells)
    np.testing.assert_allclose(found.color[0], means, atol=1e-5)
    np.testing.assert_allclose(found.variance[0], block_means(planes**2, cells, cells) - means**2, atol=1e-5)
    assert found.levels().shape == (1, cells * cells, 18 + 3 + 3)
    np.testing.assert_allclose(found.levels()[0, :, 19], 128 + 127 * means[1].ravel(), atol=1.01)


def test_contrast_normalisation_discounts_the_lighting(image):
    def change(gist):
        bright, dim = gist.transform([image, image // 2])
        return np.linalg.norm(bright - dim) / np.linalg.norm(bright)

    assert change(Gist(color_grid=0, contrast=1e-4)) < 0.01
    assert change(Gist(color_grid=0, contrast=None)) > 0.25


def test_images_of_any_shapes_share_a_batch(image):
    images = [image, image[:50, :, 0], image[:1, :1], np.zeros((300, 9, 3), np.uint8)] * 5
    together = clone(Gist()).fit().transform(images)
    assert together.dtype == np.float32 and np.isfinite(together).all()
    np.testing.assert_allclose(together, [Gist().transform([one])[0] for one in images], atol=2e-3)


def test_grids_need_not_divide_the_cells(image):
    thirds, whole = (Gist(grids=(side,), color_grid=0, power=1).transform([image]) for side in (3, 1))
    np.testing.assert_allclose(thirds.reshape(18, 9).mean(axis=1), whole[0], rtol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [
        {"cells": 7},
        {"grids": (32,)},
        {"grids": ()},
        {"filter_sizes": (8,)},
        {"n_orientations": 0},
        {"contrast": 0},
        {"power": -1},
        {"color_grid": -2},
    ],
)
def test_wrong_settings_are_named(image, settings):
    with pytest.raises(FovealError, match=next(iter(settings))):
        Gist(**settings).transform([image])
