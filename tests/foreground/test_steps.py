import numpy as np
import pytest
from scipy import ndimage

from foveal.foreground.alignment import aligned, relit, thumbnails
from foveal.foreground.differences import greatest, least, most_repeated
from foveal.foreground.silhouettes import all_shapes, main_shape


@pytest.fixture
def texture(rng):
    field = ndimage.gaussian_filter(rng.normal(size=(288, 288, 3)), (3, 3, 0))
    return (120 + 25 * field / field.std()).clip(0, 255).astype(np.uint8)


def test_shifts_are_found_to_a_fraction_of_a_cell_despite_an_object(texture):
    moves = np.array([[0, 0], [1, 0], [-7, 4], [11, -13]])
    views = [np.roll(texture, move, (1, 0)) for move in moves]
    for view in views:
        view[90:200, 10:150] = 255
    _, shifts = aligned(views, thumbnails(views, 96), thumbnails([texture], 96)[0])
    assert shifts == pytest.approx(moves / 3, abs=0.08)


def test_uneven_light_is_divided_out_and_the_object_is_not(texture):
    lit = (texture * np.linspace(0.7, 1.1, 288)[:, None] * (1, 0.9, 1.05)).astype(np.uint8)
    lit[100:180, 100:180] //= 2
    reference = thumbnails([texture], 96)[0]
    ratio = relit(thumbnails([lit], 96), reference, np.ones((96, 96), bool))[0] / reference
    assert np.quantile(np.abs(ratio[:, :30] - 1), 0.99) < 0.03
    assert ratio[:, 35:58, 35:58] == pytest.approx(0.5, abs=0.04)


def test_neighbourhood_extremes_are_scipys(rng):
    levels = rng.integers(0, 256, (2, 9, 7), np.uint8)
    assert np.array_equal(greatest(levels), ndimage.maximum_filter(levels, (1, 3, 3), mode="nearest"))
    assert np.array_equal(least(levels), ndimage.minimum_filter(levels, (1, 3, 3), mode="nearest"))


def test_the_most_repeated_colour_needs_no_majority():
    small = np.array([200, 50, 90, 52, 160, 51, 240], np.uint8)[:, None, None, None].repeat(3, axis=1)
    assert most_repeated(small, np.array([[5]], np.uint8)).ravel().tolist() == [51] * 3


def test_a_shape_is_filled_and_loses_its_specks():
    changed = np.zeros((96, 96), bool)
    changed[10:40, 20:50] = True
    changed[14:36, 24:46] = False
    changed[70:80, 70:85] = changed[2, 60] = changed[:, 90] = True
    shape = main_shape(changed, changed)
    assert shape.box.tolist() == [20, 10, 50, 40] and shape.mask[11:39, 21:49].all()
    assert [one.box.tolist() for one in all_shapes(changed, changed)] == [[20, 10, 50, 40], [70, 70, 85, 80]]
    assert main_shape(changed, np.zeros_like(changed)) is None
