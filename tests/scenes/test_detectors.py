"""Learning from a detector's output, and rescoring it."""

import numpy as np
import pytest
from PIL import Image

from foveal import FovealError, ScenePrior, label_scenes
from foveal.io.videos import write_video

sv = pytest.importorskip("supervision")


def test_a_prior_learns_from_a_detector_alone(train, street, meadow, paint_detector):
    scenes = label_scenes([scene.image for scene in train[:150]], paint_detector)
    for found, true in zip(scenes, train, strict=False):
        assert (found.labels, found.size) == (true.labels[1:], true.size)
        np.testing.assert_array_equal(found.boxes, true.boxes[1:])
    gate = ScenePrior().fit(scenes).gate("car")
    assert gate.keep(street.image) and not gate.keep(meadow.image)


def test_frames_are_grouped_by_video_and_bad_files_are_reported(street, paint_detector, tmp_path):
    write_video(tmp_path / "a.mp4", [street.image] * 7)
    Image.fromarray(street.image).save(tmp_path / "b.png")
    (tmp_path / "c.mp4").write_bytes(b"no video")
    errors = []
    scenes = label_scenes(tmp_path, paint_detector, every=3, on_error=errors.append)
    assert [scene.group for scene in scenes] == [str(tmp_path / "a.mp4")] * 3 + [None]
    assert scenes[3].image == tmp_path / "b.png" and len(errors) == 1


def test_names_confidence_and_channel_order(street, paint_detector):
    def labels(image=street.image, detector=paint_detector, **options):
        return label_scenes(image, detector, **options)[0].labels

    assert labels(names={2: "auto"}) == labels(names=["a", "b", "auto"]) == ("auto",)
    assert labels(min_confidence=0.9) == ()
    assert labels(
        street.image[..., ::-1], lambda bgr: paint_detector(bgr[..., ::-1]), channel_order="bgr"
    ) == ("car",)
    boxes = np.array([[-5.0, 0, 9, 9], [500, 0, 600, 9]])
    assert labels(detector=lambda _: sv.Detections(boxes)) == ("object",)
    with pytest.raises(FovealError, match="supervision's Detections"):
        labels(detector=lambda _: [])
    with pytest.raises(FovealError, match="nothing to label"):
        labels([])


def detections(street, **fields):
    boxes = np.array([street.boxes[1], [60, 0, 80, 10], [60, 0, 80, 10]])
    return sv.Detections(boxes, confidence=np.full(3, 0.6), **fields)


def test_rescoring_doubts_unlikely_places_and_spares_other_classes(prior, street):
    before = detections(street, data={"class_name": np.array(["car", "car", "bird"])})
    on_road, in_sky, bird = prior.rescore(street.image, before).confidence
    assert in_sky < 0.2 < 0.5 < on_road and bird == 0.6
    assert before.confidence.tolist() == [0.6] * 3
    np.testing.assert_allclose(prior.rescore(street.image, before, strength=0).confidence, 0.6)
    np.testing.assert_array_equal(prior.rescore(np.zeros_like(street.image), before).confidence, 0.6)
    assert len(prior.rescore(street.image, sv.Detections.empty())) == 0


def test_rescoring_needs_names_and_confidences(prior, street):
    numbered = detections(street, class_id=np.array([7, 7, 1]))
    with pytest.raises(FovealError, match="names="):
        prior.rescore(street.image, numbered)
    assert prior.rescore(street.image, numbered, names={7: "car"}).confidence[1] < 0.2
    with pytest.raises(FovealError, match="no confidence"):
        prior.rescore(street.image, sv.Detections(street.boxes))
