import numpy as np
import pytest
import supervision as sv
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from foveal import FovealError
from foveal.gating.detecting import Searcher
from foveal.reproduce.unlabelled import Oracle

SIZE = 400, 300


def search(boxes, tile=128, overlap=24, chosen=None, sizes=None):
    oracle = Oracle()
    oracle.frame, oracle.boxes = np.zeros((300, 400, 3), np.uint8), np.array(boxes, float).reshape(-1, 4)
    return Searcher(oracle, ((tile, tile), (overlap, overlap)))(oracle.frame, SIZE, chosen, sizes)


@given(
    st.integers(0, 390),
    st.integers(0, 290),
    st.integers(8, 400),
    st.integers(8, 300),
    st.sampled_from([0, 24, 64]),
)
def test_an_object_is_one_detection_however_the_tiles_cut_it(x, y, width, height, overlap):
    box = [x, y, min(x + width, 400), min(y + height, 300)]
    np.testing.assert_allclose(search([box], overlap=overlap).detections.xyxy, [box], atol=3)


def test_neighbours_on_a_seam_stay_apart():
    boxes = [[90, 10, 160, 40], [90, 42, 160, 70], [108, 75, 118, 90], [119, 75, 126, 90]]
    assert sorted(search(boxes).detections.xyxy.tolist()) == boxes


def test_objects_of_two_classes_are_not_joined():
    numbers = iter(range(2))

    def detector(tile):
        return sv.Detections(np.array([[0, 0, 64, 64.0]]), class_id=np.array([next(numbers)]))

    assert len(Searcher(detector, ((64, 64), (32, 0)))(np.zeros((64, 96, 3)), (96, 64)).detections) == 2


def test_a_tile_that_cuts_an_object_leads_to_the_rest_unless_it_has_most():
    sizes = np.array([[60, 30], [70, 40]])
    cut = search([[110, 10, 170, 40]], chosen=[0], sizes=sizes)
    assert np.flatnonzero(cut.ran).tolist() == [0, 1] and cut.detections.xyxy.tolist() == [[110, 10, 170, 40]]
    assert search([[70, 10, 131, 40]], chosen=[0], sizes=sizes).ran.sum() == 1


def rich(tile):
    """One object in the middle of the tile, with all that a detection can carry."""
    mask = np.zeros((1, *np.shape(tile)[:2]), bool)
    mask[0, 40:60, 40:70] = True
    data = {
        "xyxyxyxy": np.array([[[40, 40], [70, 45], [65, 60], [42, 55.0]]]),
        "keypoints_xy": np.array([[[45, 50], [0, 0.0]]]),
        "class_name": np.array(["kite"]),
        "note": [int(np.asarray(tile)[0, 0, 0])],
    }
    box = np.array([[40, 40, 70, 60.0]])
    return sv.Detections(box, mask, np.array([0.9]), np.array([3]), data=data, metadata={"camera": "north"})


@pytest.mark.parametrize("kind", [np.asarray, Image.fromarray])
def test_all_that_a_detection_carries_comes_back_as_from_a_slicer(rng, kind):
    image = kind(rng.integers(256, size=(300, 400, 3), dtype=np.uint8))
    found = Searcher(rich, ((100, 100), (0, 0)))(image, SIZE).detections
    assert (
        found == sv.InferenceSlicer(rich, slice_wh=100, overlap_wh=0)(np.asarray(image)) and len(found) == 12
    )
    assert found["keypoints_xy"][5, 0].tolist() == [145, 150] and found.metadata == {"camera": "north"}
    one = Searcher(rich, ((100, 100), (0, 0)))(image, SIZE, [6]).detections
    assert one == found[[6]]


@pytest.mark.parametrize("compact", [False, True])
def test_the_masks_and_oriented_boxes_of_a_cut_object_are_joined(compact):
    image = np.zeros((64, 160, 3), np.uint8)
    image[20:40, 10:150] = 255

    def detector(tile):
        mask = tile[None, ..., 0] > 0
        box = sv.mask_to_xyxy(mask) + np.array([0, 0, 1, 1.0])
        mask = sv.CompactMask.from_dense(mask, box, mask.shape[1:]) if compact else mask
        return sv.Detections(box, mask, data={"xyxyxyxy": box[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]})

    found = Searcher(detector, ((64, 64), (16, 16)))(image, (160, 64)).detections
    np.testing.assert_array_equal(np.asarray(found.mask), [image[..., 0] > 0])
    assert isinstance(found.mask, sv.CompactMask) == compact
    np.testing.assert_allclose(found["xyxyxyxy"], [[[10, 20], [150, 20], [150, 40], [10, 40]]], atol=1e-6)


def test_a_detector_may_fill_one_object_again_and_again():
    result, numbers = sv.Detections(np.zeros((1, 4))), iter(range(10, 22))

    def detector(tile):
        result.xyxy[:] = 5, 5, 30, next(numbers)
        return result

    boxes = Searcher(detector, ((100, 100), (0, 0)))(np.zeros((300, 400, 3)), SIZE).detections.xyxy
    assert (boxes[:, 3] % 100).tolist() == list(range(10, 22))


def test_a_batch_gets_lists_of_the_callers_own_slices():
    image, batches = np.zeros((300, 400, 3), np.uint8), []
    searcher = Searcher(
        lambda tiles: batches.append(tiles) or list(map(rich, tiles)), ((100, 100), (0, 0)), 5
    )
    assert len(searcher(image, SIZE).detections) == 12
    assert list(map(len, batches)) == [5, 5, 2] and all(tile.base is image for tile in batches[0])
    with pytest.raises(FovealError, match="must return a list"):
        Searcher(lambda tiles: rich(tiles[0]), ((100, 100), (0, 0)), 5)(image, SIZE)
