from dataclasses import replace

import numpy as np
import pytest
import supervision as sv
from PIL import Image

import foveal
from foveal import FovealError, ScenePrior
from foveal.context import JointModel
from foveal.demo.streets import write_data
from foveal.features import Gist, Pixels
from foveal.io.scenes import Scene
from foveal.scenes.labelling import class_names


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streets")
    write_data(folder)
    return foveal.read_scenes(folder / "unseen")


@pytest.fixture(scope="module")
def prior(scenes):
    return ScenePrior({"car", "boat"}, "gabor", random_state=np.random.RandomState(0)).fit(scenes)


def test_a_still_cameras_empty_frames_can_be_cross_validated(scenes, rng):
    empty = np.asarray(Image.open(next(scene.image for scene in scenes if not scene.labels)))
    frames = []
    for number in range(120):
        pixels, left = (empty + rng.integers(0, 3, empty.shape)).clip(0, 255).astype(np.uint8), 2 * number
        boxes = [(left, 120, left + 40, 150)] * (number // 20 % 2)
        pixels[120:150, left : left + 40 * len(boxes)] = 220, 30, 30
        frames.append(Scene(pixels, (320, 200), ["car"] * len(boxes), boxes))
    assert ScenePrior(model=JointModel(n_steps=150)).evaluate(frames)["car"].accuracy > 0.9


def test_training_images_in_another_encoding_are_not_new(prior, scenes):
    again = [replace(scene, image=np.asarray(Image.open(scene.image)) ^ 1) for scene in scenes]
    assert prior.evaluate(again).cross_validated


def test_three_images_give_their_mean_place(scenes):
    cars = [scene for scene in scenes if "car" in scene.labels]
    mean = np.mean([scene.extent("car")[0] for scene in cars[:3]], axis=0)
    assert ScenePrior("car").fit(cars[:3]).estimate(cars[9].image)["car"].center == pytest.approx(mean, abs=1)


def test_a_learned_class_that_the_scenes_lack_is_left_out_of_an_audit(prior, scenes):
    findings = prior.audit([scene for scene in scenes if "boat" not in scene.labels]).misplaced
    assert {finding.label for finding in findings} == {"car"}


@pytest.mark.parametrize(
    ("numbers", "names", "expected"),
    [([0], "car", "car"), ([0], {"0": "car"}, "car"), (None, ["car"], "car"), ([2], {0: "car"}, "own")],
)
def test_names_in_any_usual_form(numbers, names, expected):
    found = sv.Detections(
        np.ones((1, 4)), class_id=numbers and np.array(numbers), data={"class_name": ["own"]}
    )
    assert class_names(found, names) == [expected]


def test_odd_confidences(prior, scenes):
    def rescored(confidence, **options):
        found = sv.Detections(np.array([[0, 0, 50, 50.0]]), confidence=np.array([confidence]))
        return prior.rescore(scenes[0].image, found, names="car", **options).confidence[0]

    assert rescored(1) > 0.9 and rescored(1.0, strength=0) == 1
    with pytest.raises(FovealError, match="from 0 to 1"):
        rescored(90.0)


@pytest.mark.parametrize("features", [Gist(), Pixels()])
def test_one_colour_image_is_not_taken_for_many(features):
    with pytest.raises(FovealError, match=r"Pass \[image\]"):
        features.transform(np.zeros((32, 32, 3), np.uint8))


def write_yolo(folder, line):
    folder.mkdir()
    Image.new("RGB", (100, 50)).save(folder / f"{folder.name}.png")
    (folder / f"{folder.name}.txt").write_text(line)


@pytest.mark.parametrize("rest", [".45 .45 2 .55 .55 0", "0.9 17"])
def test_keypoints_and_track_numbers_are_not_a_polygon(rest, tmp_path):
    write_yolo(tmp_path / "a", f"0 .5 .5 .2 .4 {rest}")
    assert foveal.read_scenes(tmp_path)[0].boxes[0] == pytest.approx([40, 15, 60, 35])


def test_labels_outside_the_chosen_folder_make_no_negatives(tmp_path):
    for name in "ab":
        write_yolo(tmp_path / name, "0 .5 .5 .2 .4")
    scenes = foveal.read_scenes(tmp_path, annotations=tmp_path / "a")
    assert (len(scenes), len(scenes.unlisted)) == (1, 1)
