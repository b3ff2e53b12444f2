from dataclasses import replace

import numpy as np
import pytest
from browser import HOSTILE_NAMES, check_report
from PIL import Image

from foveal import ScenePrior
from foveal.demo.landscapes import HEIGHT, PLACES, WIDTH, landscape
from foveal.io.scenes import Scene
from foveal.report.scenes import write_report

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def evaluation():
    rng, scenes = np.random.default_rng(0), []
    for place in PLACES * 38:
        image, things = landscape(rng, [(place, WIDTH)])
        cars = [thing.box for thing in things if thing.label == "car"]
        labels = ["car"] * len(cars) + ["logo"]  # The logo is in the corner of every image.
        scenes.append(Scene(np.asarray(image), (WIDTH, HEIGHT), labels, [*cars, (5, 5, 30, 20)]))
    return ScenePrior(features="gabor").fit(scenes[:80]).evaluate(scenes[80:])


def test_names_stay_text_and_every_picture_loads(evaluation, tmp_path):
    names = [*HOSTILE_NAMES, "long" * 40]
    write_report(replace(evaluation, classes=dict.fromkeys(names, evaluation["car"])), tmp_path / "r.html")
    text = check_report(
        tmp_path / "r.html", names, n_images=len(names) * (5 + 6 + len(evaluation["car"].lost))
    )
    assert f"{evaluation['car'].accuracy:.1%}" in text


def test_says_where_a_fixed_map_does_as_well(evaluation, tmp_path):
    write_report(evaluation, tmp_path / "r.html")
    summary, logo, car = (tmp_path / "r.html").read_text(encoding="utf-8").split("<section")
    assert "for 1 of 2 classes" in summary
    assert "does not beat a fixed map" in logo
    assert "ROC of presence" not in logo  # It has no negatives.
    assert "The prior beats a fixed map" in car
    assert "ROC of presence" in car
    assert "mostly chance" not in car
    few = replace(evaluation["car"], present=np.arange(len(evaluation["car"].present)) < 4)
    assert "too few to tell" in few.verdict and not few.beats_fixed_map


def test_file_names_stay_text_and_a_lost_file_is_left_out(evaluation, tmp_path):
    Image.new("RGB", (WIDTH, HEIGHT)).save(tmp_path / "a&amp;b.png")
    example = evaluation["car"].examples[0]
    examples = [
        example._replace(scene=replace(example.scene, image=tmp_path / name))
        for name in ("a&amp;b.png", "lost.png")
    ]
    classes = {"bad byte \udcff": replace(evaluation["car"], examples=examples)}
    write_report(replace(evaluation, classes=classes), tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "a&amp;amp;b.png" in page
    assert "lost.png" not in page
    assert r"bad byte \udcff" in page


def test_the_same_result_gives_the_same_page(evaluation, tmp_path):
    one = replace(evaluation, classes={"car": evaluation["car"]})
    for name in "ab":
        write_report(one, tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
