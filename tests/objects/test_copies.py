"""Copies that the user made count once, and those that training makes must not blur the classes."""

import copy
import io
import shutil

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from turntables import TAUGHT, clip, flat, subspace_sets, trained, training

import foveal
from foveal import Recognizer
from foveal.objects import alterations


def saved_again(frames):
    files = [io.BytesIO() for _ in frames]
    for frame, file in zip(frames, files, strict=True):
        Image.fromarray(frame).save(file, "JPEG", quality=85)
    return [Image.open(file) for file in files]


def test_a_copy_of_each_clip_changes_nothing(caplog):
    sets, labels = training()
    doubled = Recognizer().fit([*sets, *map(saved_again, sets)], [*labels, *labels])
    assert doubled.identify(clip("gear", 9, 5)) == trained().identify(clip("gear", 9, 5))
    assert doubled.describe() == trained().describe()
    assert "count once" in caplog.text


def test_pictures_of_a_fine_texture_are_not_copies():
    weaves = [
        [
            (128 + 60 * np.sin(np.indices((128, 128))[axis] * np.pi / 4 + phase)).astype(np.uint8)
            for phase in range(5)
        ]
        for axis in (0, 1)
    ]
    assert (
        Recognizer("gabor", isolate=False).fit(weaves, [0, 1]).describe()["learned from"]
        == "10 views in 2 sets"
    )


def test_a_copy_is_not_a_test_of_its_original():
    sets, labels = flat(subspace_sets(4, n_sets=1, noise=3))
    once, twice = (Recognizer("precomputed").evaluate(sets * n, labels * n) for n in (1, 2))
    assert twice.optimistic and twice.outcomes == once.outcomes


def test_a_set_that_is_mostly_a_copy_joins_its_original():
    views = subspace_sets(1, n_sets=1, n_views=20)[0, 0]
    recognizer = Recognizer("precomputed").fit([views[:15], views[3:]], ["a", "a"])
    assert recognizer.describe()["learned from"] == "20 views in 1 sets"


def test_enrolling_a_taught_clip_again_changes_nothing():
    assert copy.copy(trained()).enroll(saved_again(clip("mug", 3)), "mug").gallery_ is trained().gallery_


def test_one_picture_under_two_labels_is_reported(data, tmp_path, caplog):
    parts = shutil.copytree(data / "belt" / "train", tmp_path / "parts", copy_function=shutil.copyfile)
    first, *_, last = sorted(parts.rglob("*.jpg"))
    Image.open(first).reduce(2).save(last)
    recognizer = Recognizer("gabor").fit(*foveal.read_objects(parts))
    (message,) = (text for text in caplog.messages if "two labels" in text)
    assert str(first) in message and str(last) in message
    caplog.clear()
    recognizer.enroll(sorted(parts.rglob("*.jpg"))[1], "other")
    assert "an earlier picture as '15712tile" in caplog.text


def test_a_copy_is_moved_as_scipy_would(rng):
    pixels, angle, zoom = rng.integers(0, 256, (30, 30), np.uint8), 0.4, 0.9
    matrix = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]) / zoom
    expected = ndimage.affine_transform(
        pixels / 1, matrix, 14.5 - matrix @ [14.5, 14.5] + [0, 3], order=1, mode="mirror"
    )
    found = alterations._moved(pixels, angle, zoom, np.array([0.1, 0]), 1.0, alterations._UNCHANGED)
    assert found[..., 0] == pytest.approx(expected, abs=0.51)


def test_classes_that_are_orientations_are_told_apart():
    def takes(numbers):
        return [
            np.rot90(clip("bottle", "white", take, 6), turn, (1, 2)) for turn in range(4) for take in numbers
        ]

    recognizer = Recognizer().fit(takes([0, 1]), np.repeat(range(4), 2))
    assert recognizer.describe()["orientation"] == "as in the training views"
    assert recognizer.predict(takes([5])).tolist() == [0, 1, 2, 3]


def test_a_class_that_may_be_a_known_one_turned_has_the_turning_chosen_again(rng):
    def at_any_angle(name, take):
        frames = clip(name, "white", take, 3)
        return [Image.fromarray(frame).rotate(rng.uniform(0, 360), fillcolor="white") for frame in frames]

    sets = [at_any_angle(name, take) for name in TAUGHT for take in (0, 1)]
    recognizer = Recognizer().fit(sets, np.repeat(TAUGHT, 2))
    assert recognizer.describe()["orientation"] == "any angle"
    recognizer.enroll([frame.rotate(180) for frame in sets[2]], "bottle, upside down")
    assert recognizer.gallery_.n_new == 0


@pytest.mark.parametrize("differ_in", ["colour", "outline"])
def test_colour_and_outline_each_tell_photographed_objects_apart(data, differ_in, rng):
    """ETH-80's objects on scenes that training never saw: any object in a tint, or one flat shape."""
    sets, _ = foveal.read_objects(data / "eth80", masks="maps")
    scenes = sorted((data / "siftflow" / "images").iterdir())
    tints = np.array([(1, 0.25, 0.2), (1, 0.8, 0.2), (0.25, 0.7, 0.35), (0.3, 0.5, 1), (0.7, 0.35, 0.8)])

    def picture(label):
        views = sets[rng.integers(80) if differ_in == "colour" else [0, 10, 20, 30, 60][label]]
        number = rng.integers(29, 41)
        mask = np.asarray(Image.open(views.masks[number]).convert("L"))[..., None] > 0
        grey = np.asarray(Image.open(views.images[number]).convert("L"))[..., None] / 2 + 100
        paint = grey * tints[label] if differ_in == "colour" else (225, 170, 140)
        return np.where(mask, paint, Image.open(rng.choice(scenes)).convert("RGB")).astype(np.uint8)

    recognizer = Recognizer().fit([[picture(label) for _ in range(10)] for label in range(5)], range(5))
    truth = np.repeat(range(5), 12)
    assert recognizer.score(list(map(picture, truth)), truth) >= 0.85
