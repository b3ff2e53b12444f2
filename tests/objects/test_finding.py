import copy

import numpy as np
import pytest
from turntables import TAUGHT, clip, scene, trained

from foveal import FovealError, Recognizer
from foveal.foreground.framing import Framed
from foveal.io.videos import write_video
from foveal.objects.explaining import votes

EMPTY = np.tile(np.asarray(scene(6)), (2, 3, 1))


def frame_with(*placed):
    """The frame and each object's box, for a name, a view and a corner of each."""
    frame, boxes = np.pad(EMPTY, ((0, 0), (256, 256), (0, 0))), []
    for name, view, x, y in placed:
        pixels = clip(name, "black", 5)[view % 16]
        rows, columns = np.nonzero(pixels.any(axis=2))
        frame[rows + y, columns + x + 256] = pixels[rows, columns]
        boxes.append([columns.min() + x, rows.min() + y, columns.max() + x + 1, rows.max() + y + 1])
    return frame[:, 256:-256], boxes


@pytest.mark.parametrize("crop", [None, (10, 6, 760, 380)])
def test_each_object_gets_its_box_and_its_name(crop):
    recognizer = copy.copy(trained()).set_params(background=EMPTY, crop=crop)
    frame, boxes = frame_with(("mug", 0, 0, 10), ("bottle", 2, 250, 170), ("gear", 0, 500, 20))
    found = sorted(recognizer.find(frame), key=lambda one: one.box)
    assert [one.match.ranking[0][0] for one in found] == ["mug", "bottle", "gear"]
    assert np.array([one.box for one in found]) == pytest.approx(np.array(boxes), abs=12)
    assert recognizer.find(frame[..., ::-1], channel_order="bgr") and recognizer.find(EMPTY) == []


def test_a_training_bench_or_a_plain_backdrop_serves_and_an_unknown_scene_is_named():
    assert [match.label for _, match in trained().find(clip("mug", "white", 5)[0])] == ["mug"]
    assert trained().find(scene(0)) == []
    with pytest.raises(FovealError, match="--background"):
        trained().find(EMPTY)


def test_objects_that_pass_by_are_counted_once_against_the_videos_own_scene(tmp_path):
    starts = [("mug", -200, 0), ("bottle", -330, 185), ("mug", -650, 0)]
    frames = [
        frame_with(*[(name, t // 3, x + 30 * t, y) for name, x, y in starts if -256 <= x + 30 * t <= 768])[0]
        for t in range(50)
    ]
    write_video(tmp_path / "belt.mp4", frames)
    tally = trained().tally()
    assert max(len(found) for _, _, found in tally.timeline(tmp_path / "belt.mp4")) == 3
    assert tally.counts == {"mug": 2, "bottle": 1}


def test_the_patches_that_vote_are_those_that_tell_the_classes_apart(rng):
    def marked(colour):
        views = rng.integers(100, 140, (12, 64, 64, 3), np.uint8)
        views[:, 12:20, 44:52] = colour
        return views

    recognizer = Recognizer("gabor", isolate=False).fit([marked((255, 0, 0)), marked((0, 0, 255))], [0, 1])
    found = votes(recognizer._embedder(), recognizer.gallery_, Framed(marked((255, 0, 0))[0]), 0)
    assert np.unravel_index(found.argmax(), found.shape) == (1, 4)


def test_an_explanation_has_a_row_for_each_view_shown():
    frames = clip(TAUGHT[0], 9, 5)
    one, many, empty = (trained().explain(views) for views in (frames[0], iter(frames), scene(0)))
    assert one.mode == "RGB" and one.width == many.width == empty.width and many.height > 2 * one.height
