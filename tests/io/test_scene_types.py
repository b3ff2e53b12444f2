import dataclasses
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveal.errors import FovealError
from foveal.io.scenes import Scene, Scenes

box = st.builds(lambda x, y, w, h: [x, y, x + w, y + h], *[st.integers(0, 24)] * 2, *[st.integers(1, 24)] * 2)


@given(st.lists(box, min_size=1, max_size=6), st.sampled_from([(48, 48), (50, 71), (160, 49)]))
def test_extent_and_cells_are_those_of_the_union(footprint_of, boxes, size):
    mask = np.zeros(size[::-1], bool)
    for left, top, right, bottom in boxes:
        mask[top:bottom, left:right] = True
    scene = Scene("a.jpg", size, ("car",) * len(boxes) + ("bus",), [*boxes, [0, 0, 40, 40]])
    moments, cells = footprint_of(mask)
    np.testing.assert_allclose(scene.extent("car"), moments, atol=1e-4)
    np.testing.assert_array_equal(scene.cells("car"), cells)


def test_very_many_boxes_and_boxes_without_area(rng):
    corners = rng.uniform(0, 990, (3000, 2))
    center, spread = Scene("a", (1000, 1000), ("a",) * 3000, np.hstack([corners, corners + 10])).extent("a")
    np.testing.assert_allclose([center, spread], [[500, 500], [286, 286]], atol=15)
    points = Scene("a", (16, 16), ("a", "a"), [[2, 4, 2, 4], [6, 4, 6, 4]])
    np.testing.assert_allclose(points.extent("a"), [[4, 4], [2, 0]])
    assert np.argwhere(points.cells("a")).tolist() == [[4, 2], [4, 6]]


def test_a_scene_without_the_class():
    scene = Scene("a.jpg", (8, 8), (), [])
    assert scene.boxes.shape == (0, 4) and scene.extent("car") is None and not scene.cells("car").any()
    changed = pickle.loads(pickle.dumps(dataclasses.replace(scene, labels=("car",), boxes=[[0, 0, 4, 8]])))
    assert changed.extent("car").center.tolist() == [2, 4]
    with pytest.raises(FovealError, match="box for each"):
        dataclasses.replace(scene, labels=("car",))


def test_scenes_are_indexed_and_counted():
    labels = [("car", "car"), (), ("bus", "car")]
    scenes = Scenes(
        (Scene(str(i), (8, 8), x, np.ones((len(x), 4))) for i, x in enumerate(labels)), layout="COCO"
    )
    assert (scenes.classes, scenes.counts()) == (["bus", "car"], {"bus": 1, "car": 2})
    assert scenes[np.int64(-1)].image == "2" and len(scenes[[]]) == 0
    for index in (slice(0, 3, 2), [0, -1], np.array([0, 2]), [True, False, True]):
        assert [scene.image for scene in scenes[index]] == ["0", "2"] and scenes[index].layout == "COCO"
