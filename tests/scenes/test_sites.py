from pathlib import Path

import numpy as np
import pytest

from foveal.io.scenes import Scene
from foveal.scenes.scale import Scale
from foveal.scenes.sites import original_of, site_names


def scene(path="a.jpg", side=0, size=(1000, 1000), group=None):
    return Scene(Path(path), size, ("car",) * bool(side), [[0, 0, side, side]] * bool(side), group)


def test_folders_and_videos_are_sites_unless_groups_are_given():
    scenes = [scene(f"/data/{site}/images/{k}.jpg", k) for site in "abc" for k in range(2)]
    scenes.append(scene("/data/a/images/9.jpg", group="drive.mp4"))
    assert site_names(scenes, None, ["car"]) == [*(f"{site}/images" for site in "aabbcc"), "drive.mp4"]
    assert site_names(scenes, np.arange(7), ["car"]) == list(range(7))


def test_folders_that_sort_the_images_are_no_sites():
    sorted_by_class = [
        scene(f"{folder}/{k}.jpg", side) for folder, side in (("yes", 9), ("no", 0)) for k in range(5)
    ]
    assert set(site_names(sorted_by_class, None, ["car"])) == {None}
    folders = "train/images", "valid/images", "test2017", "train/dock"
    split = [scene(f"{folder}/{k}.jpg", k) for folder in folders for k in range(2)]
    assert site_names(split, None, ["car"]) == [None] * 6 + ["train/dock"] * 2


def test_roboflows_copies_name_their_original():
    names = "a/IMG_1_jpg.rf.0a1b2c.jpg", "b/IMG_1_jpg.rf.ffee99.jpg", "a/IMG_1.jpg"
    assert [original_of(scene(name)) for name in names] == ["IMG_1_jpg", "IMG_1_jpg", None]


@pytest.mark.parametrize(("side", "cells"), [(5, 62), (40, 31), (900, 16)])
def test_the_scale_follows_the_objects(side, cells):
    assert Scale.suited([scene(side=side)] * 3, ["car"]).shapes((1000, 1000)) == [(cells, cells)]


def test_objects_grow_with_photos_and_not_with_more_ground():
    sizes = (500, 1000, 2000)
    photos = Scale.suited([scene(side=n / 25, size=(n, n)) for n in sizes], ["car"])
    ground = Scale.suited([scene(side=40, size=(n, n)) for n in sizes], ["car"])
    assert (photos.shapes((2000, 2000)), ground.shapes((2000, 2000))) == ([(31, 31)], [(62, 62)])
