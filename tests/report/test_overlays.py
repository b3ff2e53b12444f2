from types import SimpleNamespace

import numpy as np
import pytest
from browser import HOSTILE_NAMES
from PIL import Image

from foveal import FovealError
from foveal.io.lettering import runs
from foveal.report import overlays

pytestmark = pytest.mark.filterwarnings("error")
GREY = Image.new("RGB", (200, 100), (120, 120, 120))


def estimate(presence=1.0):
    """Of an 800×400 image, with the class at the lower left."""
    density = np.full((16, 16), 1e-6)
    density[11:13, 3:5] = 0.25
    place = {"center": (200, 300), "spread": (60, 20), "image_size": (800, 400)}
    return SimpleNamespace(presence=presence, map=presence * density, location_density=density, **place)


def test_the_light_falls_where_the_class_is_and_fades_with_its_presence():
    sure, unsure = (np.asarray(overlays.lit(GREY, estimate(p)), int).sum(axis=2) for p in (1.0, 0.05))
    assert sure[75, 50] > 3 * sure[25, 150]
    assert sure[75, 50] == sure.max()
    assert sure[25, 150] < unsure[75, 50] < sure[75, 50] / 2


def test_the_ellipse_spans_two_deviations_at_the_scale_of_the_picture():
    rows, columns = np.nonzero(np.asarray(overlays.with_ellipse(GREY, estimate()))[..., 0] > 160)
    assert [columns.min(), rows.min(), columns.max(), rows.max()] == pytest.approx([20, 65, 80, 85], abs=1)


@pytest.mark.parametrize("shape", [(1, 1), (3, 900, 3), (900, 3, 3), (60, 80)])
def test_any_shape_and_any_name_can_be_drawn(shape):
    names = [*HOSTILE_NAMES, "two\nlines\x1b\0", "\udcff", "x" * 10_000]
    picture = overlays.overlay(np.zeros(shape, np.uint8), {name: estimate() for name in names})
    assert picture.width < 3 * overlays.SIDE


def test_the_likeliest_classes_are_drawn():
    estimates = {str(k): estimate(k / 10) for k in range(10)}
    likeliest = {name: estimates[name] for name in "987654"}
    assert overlays.overlay(GREY, estimates) == overlays.overlay(GREY, likeliest)


def test_a_character_that_no_font_has_is_spelled_out():
    assert "".join(piece for piece, _ in runs("é$\x1b\U000f0000")) == r"é$\x1b\U000f0000"


def test_vertical_stripes_light_the_first_orientation(tmp_path):
    stripes = np.tile(128 + 100 * np.sin(np.arange(128) * 2 * np.pi / 6.5), (128, 1)).astype(np.uint8)
    overlays.filter_responses(stripes, tmp_path / "responses.png")
    figure = np.asarray(Image.open(tmp_path / "responses.png").convert("L"), float)
    middles = figure[
        figure.shape[0] // 6 :: figure.shape[0] // 3, figure.shape[1] // 10 :: figure.shape[1] // 5
    ]
    assert np.unravel_index(middles[:, 1:].argmax(), (3, 4)) == (1, 0)  # 13 px holds two waves of 6.5


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(FovealError, match=r"\.png"):
        overlays.save_picture(GREY, tmp_path / "picture.txt")
