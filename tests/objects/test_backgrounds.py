"""It must learn the object, and not the bench."""

import copy
from itertools import islice

import numpy as np
import pytest
import supervision as sv
from turntables import TAUGHT, clip, scene, trained, training

import foveal
from foveal import FovealError, Recognizer
from foveal.demo.solids import solids, turning
from foveal.foreground.search import Basis, find_foreground
from foveal.io.videos import write_video


def on_the_next_bench():
    return [clip(name, (i + 1) % 4, 5) for i, name in enumerate(TAUGHT)]


def names(recognizer, sets):
    return [recognizer.identify(views).label for views in sets]


def first_frames(name, on):
    """Six frames of a turn that takes 360."""
    return list(islice(turning(solids()[name], scene(on), 360, np.random.default_rng(1)), 6))


def hand_held(frames, rng):
    return [np.roll(frame, rng.integers(-40, 41, 2), (0, 1)) for frame in frames]


def test_an_object_on_another_classs_bench_is_named_only_with_isolation():
    assert names(trained(), on_the_next_bench()) == names(trained("gabor"), on_the_next_bench()) == TAUGHT
    assert Recognizer("gabor", isolate=False).fit(*training()).score(on_the_next_bench(), TAUGHT) <= 0.25


def test_a_bench_does_not_vouch_for_a_stranger():
    assert names(trained(), [clip(name, i, 5) for name in ("nut", "spinner") for i in (0, 1)]) == [None] * 4


def test_noise_compression_and_drifting_exposure_do_not_hide_the_background(rng, tmp_path):
    for name, frames in zip(TAUGHT, on_the_next_bench(), strict=True):
        gains = np.linspace(0.85, 1.05, len(frames))[:, None, None, None]
        noisy = (frames * gains + 4 * rng.standard_normal(frames.shape, np.float32)).clip(0, 255)
        write_video(tmp_path / "noisy.mp4", noisy.astype(np.uint8))
        assert trained().identify(tmp_path / "noisy.mp4").label == name


def test_a_plain_backdrop_is_removed_from_a_single_view():
    assert trained().predict([clip(name, "white", 5)[0] for name in TAUGHT]).tolist() == TAUGHT


@pytest.mark.parametrize("kind", ["moving camera", "still object", "one view"])
def test_where_the_set_tells_nothing_the_whole_picture_is_used(kind, rng):
    frames = clip("gear", 2, 1)
    still = (frames[3] + rng.normal(0, 2, frames[:8].shape)).clip(0, 255).astype(np.uint8)
    views = {"moving camera": hand_held(frames, rng), "still object": still, "one view": frames[:1]}[kind]
    assert find_foreground(list(views)).outlines is None
    assert np.array_equal(Recognizer().embed(views), Recognizer(isolate=False).embed(views))
    assert trained().predict([views]) == ["gear"]


def test_an_object_that_hardly_moves_is_still_named():
    slow = [first_frames(name, i) for i, name in enumerate(TAUGHT[:2])]
    assert all(found.bench is None for found in map(find_foreground, map(list, slow)))
    assert trained().predict(slow).tolist() == TAUGHT[:2]


def test_classes_with_and_without_a_known_background_share_a_model(rng):
    sets = [
        clip("bolt", 0),
        clip("bolt", 0, 1),
        hand_held(clip("mug", 1), rng),
        hand_held(clip("mug", 1, 1), rng),
    ]
    recognizer = Recognizer().fit([*sets, clip("gear", 2)], ["bolt", "bolt", "mug", "mug", "gear"])
    assert recognizer.describe()["background"] == f"removed for 2 of 3 classes; otherwise {Basis.no_scene}"
    assert recognizer.predict([clip("bolt", 9, 5), clip("mug", 1, 1)]).tolist() == ["bolt", "mug"]


def test_the_outline_fits_a_small_object_off_centre():
    frames = [
        np.pad(frame, ((300, 8), (20, 600), (0, 0)), mode="symmetric") for frame in [np.array(scene(3))] * 8
    ]
    for step, frame in enumerate(frames):
        frame[100:140, 600 + 12 * step : 630 + 12 * step] = 255, 0, 255
    for step, outline in enumerate(find_foreground(frames).outlines):
        box = np.array(outline.box) * (876, 500, 876, 500)
        assert box == pytest.approx([600 + 12 * step, 100, 630 + 12 * step, 140], abs=15)


@pytest.mark.parametrize("isolate", [True, False])
def test_portrait_clips_answer_landscape_frames(isolate):
    def padded(frames, rows, columns):
        return np.pad(frames[:, :, 32:224], ((0, 0), (rows, rows), (columns, columns), (0, 0)), mode="edge")

    sets = [padded(clip(name, 7, take), 74, 0) for name in TAUGHT for take in (0, 1, 2)]
    recognizer = Recognizer(isolate=isolate).fit(sets, np.repeat(TAUGHT, 3))
    assert names(recognizer, [padded(clip(name, 7, 1), 0, 74) for name in TAUGHT]) == TAUGHT


def test_a_clip_of_the_empty_scene_frees_single_views(tmp_path):
    write_video(tmp_path / "empty.mp4", [scene(8)] * 3)
    copy.copy(trained()).set_params(background=tmp_path / "empty.mp4").save(tmp_path / "m")
    (tmp_path / "empty.mp4").unlink()
    recognizer = foveal.load(tmp_path / "m")
    views = [clip(name, 8, 5)[0] for name in TAUGHT]
    assert recognizer.predict(views).tolist() == TAUGHT
    assert names(trained(), views) != TAUGHT
    assert b"empty.mp4" not in (tmp_path / "m").read_bytes()
    assert recognizer.identify(scene(8)).label is None
    assert recognizer.identify(clip("mug", 9, 5)).label == "mug"
    with pytest.raises(FovealError, match="only the empty scene"):
        recognizer.enroll([scene(8)] * 2, "nothing")


@pytest.mark.parametrize(
    "crop",
    [(40, 10, 220, 190), lambda image: image[10:190, 40:220], lambda image: np.array([40, 10, 220, 190.2])],
)
def test_a_crop_is_the_same_as_cropped_images(crop):
    frames = clip("mug", 1)
    expected = Recognizer().embed(frames[:, 10:190, 40:220])
    assert np.array_equal(Recognizer(crop=crop).embed(frames), expected)
    assert Recognizer(crop=crop).embed(frames[..., ::-1], channel_order="bgr") == pytest.approx(
        expected, abs=1e-5
    )


def test_a_known_bench_vouches_for_no_single_view_and_is_nothing_by_itself():
    views = [frames[0] for frames in on_the_next_bench()]
    assert trained().predict(views).tolist() == TAUGHT
    assert names(trained(), [scene(number) for number in range(4)]) == [None] * 4


@pytest.mark.parametrize("lead_in", ["resting", "absent"])
def test_a_clip_may_be_idle_for_most_of_its_length(lead_in):
    def idle(frames, on):
        return [frames[0] if lead_in == "resting" else np.asarray(scene(on))] * 20 + list(frames)

    recognizer = Recognizer().fit([idle(clip(name, i), i) for i, name in enumerate(TAUGHT)], TAUGHT)
    assert recognizer.predict(on_the_next_bench()).tolist() == TAUGHT


def test_a_lone_cut_out_class_does_not_take_the_others(rng):
    sets = [clip("bolt", 0), *(hand_held(clip(name, 1), rng) for name in TAUGHT[1:])]
    assert (
        Recognizer().fit(sets, TAUGHT).predict([clip(name, 1) for name in TAUGHT[1:]]).tolist() == TAUGHT[1:]
    )


def test_the_empty_scene_may_be_bgr():
    recognizer = copy.copy(trained()).set_params(background=np.asarray(scene(8))[..., ::-1])
    assert recognizer.predict([clip(name, 8, 5)[0] for name in TAUGHT]).tolist() == TAUGHT


def test_a_crop_function_may_give_a_detectors_boxes():
    frames, boxes = clip("mug", 1), np.array([[0, 0, 9, 9], [40, 10, 220, 190.0]])
    expected = Recognizer().embed(frames[:, 10:190, 40:220])
    for found in (boxes, boxes[1:].tolist(), sv.Detections(boxes)):
        assert np.array_equal(Recognizer(crop=lambda image, found=found: found).embed(frames), expected)


def test_a_shaking_camera_is_no_obstacle(rng):
    shaken = [
        [np.roll(frame, rng.integers(-5, 6, 2), (0, 1)) for frame in frames] for frames in on_the_next_bench()
    ]
    assert names(trained(), shaken) == TAUGHT


def test_an_empty_scene_that_is_not_used_says_why(caplog):
    elsewhere = copy.copy(trained()).set_params(background=scene(8))
    assert elsewhere.identify(clip("mug", 9, 5)).label == "mug"
    assert "not used for Set 0" in caplog.text
    whole = Recognizer("gabor", isolate=False).fit(*training()).set_params(background=scene(8), isolate=None)
    whole.identify(clip("mug", 8, 5))
    assert "knows its classes with their backgrounds" in caplog.text


def test_parts_that_differ_only_in_size_are_told_apart():
    def far(frames):
        return np.pad(frames, ((0, 0), (72, 72), (96, 96), (0, 0)), constant_values=255)

    def takes(*numbers):
        near = [clip("nut", "white", take, 8) for take in numbers]
        return [*near, *map(far, near)], np.repeat(["large", "small"], len(numbers))

    sets, labels = takes(5)
    assert Recognizer().fit(*takes(0, 1)).score([*sets[0], *sets[1]], labels.repeat(8)) == 1


def test_single_photos_are_cut_out_in_training_as_they_will_be_in_a_query():
    sets = [clip("bolt", 7), clip("gear", 7), *(clip("nut", 7, take)[:1] for take in range(3))]
    recognizer = (
        Recognizer().fit(sets, ["bolt", "gear", "nut", "nut", "nut"]).enroll(clip("mug", 7)[0], "mug")
    )
    assert recognizer.describe()["background"] == "removed for 4 of 4 classes"
    assert names(recognizer, [clip("nut", 7, 1)[0], clip("mug", 7)[0]]) == ["nut", "mug"]


def test_the_empty_bench_may_be_a_class():
    recognizer = Recognizer("gabor").fit(
        [clip("bolt", 7), clip("gear", 7), [scene(7)]], ["bolt", "gear", "empty"]
    )
    assert names(recognizer.enroll(scene(7).rotate(0.1), "empty"), [clip("gear", 7, 5)]) == ["gear"]
