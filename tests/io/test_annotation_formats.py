import base64
import unicodedata

import numpy as np
import pytest
from annotation_files import (
    BOX,
    TRIANGLE,
    assert_one_car,
    coco,
    mit,
    mit_object,
    yolo,
)

from foveal.errors import FovealError
from foveal.io.annotations import read_scenes


def test_coco_negatives_are_listed_and_other_images_left_out(folder, save, write):
    document = coco([("car", BOX)])
    document["images"].append({"id": "x", "file_name": "caf\u00e9 写真.jpg"})
    document["annotations"][0]["image_id"] = "7"
    save(folder / "images" / unicodedata.normalize("NFD", "caf\u00e9 写真.jpg"))
    other = save(folder / "images" / "other.jpg")
    scenes = read_scenes(folder, write(folder / "all.json", document))
    assert [scene.labels for scene in scenes] == [("car",), ()] and scenes.unlisted == (other,)


@pytest.mark.parametrize("kind", ["coco", "labelme", "mit", "yolo"])
def test_polygons_give_their_true_pixels(folder, write, footprint_of, kind):
    in_coco, flat = coco([("car", [12, 8, 84, 56])]), np.ravel(TRIANGLE).tolist()
    in_coco["annotations"][0]["segmentation"] = [flat]
    files = {
        "coco": ("all.json", in_coco),
        "labelme": ("a.json", {"shapes": [{"label": "car", "points": TRIANGLE}]}),
        "mit": ("a.xml", mit([], extra=mit_object("car", TRIANGLE))),
        "yolo": ("a.txt", "0 " + " ".join(map(str, np.divide(flat, (96, 64) * 3)))),
    }
    write(folder / files[kind][0], files[kind][1])
    (scene,) = read_scenes(folder)
    np.testing.assert_allclose(scene.boxes, [[12, 8, 84, 56]], atol=1e-3)
    np.testing.assert_allclose(scene.extent("car"), [[36, 24], [72 / 18**0.5, 48 / 18**0.5]], atol=0.2)
    y, x = np.mgrid[:16, :16]
    inside, near = ((x >= 2) & (y >= 2) & (x + y < reach) & (x < 14) & (y < 14) for reach in (16, 17))
    assert (inside <= scene.cells("car")).all() and (scene.cells("car") <= near).all()


def coco_string(runs):
    text = ""
    for index, value in enumerate(runs):
        value -= runs[index - 2] if index > 2 else 0
        more = True
        while more:
            code, value = value & 0x1F, value >> 5
            more = value != (-1 if code & 0x10 else 0)
            text += chr(48 + code + 0x20 * more)
    return text


@pytest.mark.parametrize("kind", ["crowd", "compressed", "labelme", "mit"])
def test_masks_give_their_true_pixels(folder, save, write, footprint_of, kind):
    mask = np.zeros((64, 96), bool)
    mask[8:40, 12:24] = mask[32:40, 12:60] = True
    runs = np.diff([0, *np.flatnonzero(np.diff(mask.T.ravel())) + 1, mask.size]).tolist()
    if kind == "labelme":
        png = save(folder / ".patch.png", mask[8:40, 12:60]).read_bytes()
        shape = {"label": "car", "shape_type": "mask", "points": [[12, 8], [59, 39]]}
        write(folder / "a.json", {"shapes": [shape | {"mask": base64.b64encode(png).decode()}]})
    elif kind == "mit":
        save(folder / "Masks" / "street" / "a_mask_0.png", mask)
        box = "<box><xmin>12</xmin><ymin>8</ymin><xmax>60</xmax><ymax>40</ymax></box>"
        segment = f"<object><name>car</name><segm>{box}<mask>a_mask_0.png</mask></segm></object>"
        write(folder / "Annotations" / "street" / "a.xml", mit([], extra=segment))
        (folder / "classes.txt").unlink()
    else:
        document = coco([("car", [12, 8, 60, 40])])
        counts, bbox = (runs, {}) if kind == "crowd" else (coco_string(runs), {"bbox": []})
        document["annotations"][0] |= {
            "iscrowd": 1,
            "segmentation": {"size": [64, 96], "counts": counts},
        } | bbox
        write(folder / "all.json", document)
    (scene,) = read_scenes(folder)
    moments, cells = footprint_of(mask)
    assert scene.boxes.tolist() == [[12, 8, 60, 40]]
    np.testing.assert_allclose(scene.extent("car"), moments, atol=0.2)
    np.testing.assert_array_equal(scene.cells("car"), cells)


def test_labelme_shapes_groups_and_spellings(folder, write):
    shapes = [
        {"label": "Ball", "shape_type": "circle", "points": [[20, 20], [26, 28]]},
        {"label": "Road  sign\0", "shape_type": "point", "points": [[96, 5]]},
        {"label": " road sign", "shape_type": "rectangle", "points": [[0, 0], [6, 4]], "group_id": 1},
        {"label": " road sign", "points": [[30, 0], [36, 0], [36, 4], [30, 4]], "group_id": 1},
    ]
    write(folder / "a.json", {"shapes": shapes, "imagePath": "renamed since.jpg"})
    (scene,) = read_scenes(folder)
    assert scene.labels == ("Ball", "road sign", "road sign")
    np.testing.assert_allclose(scene.boxes, [[10, 10, 30, 30], [95, 5, 96, 6], [0, 0, 36, 4]], atol=1e-4)
    np.testing.assert_allclose(scene.extent("Ball"), [[20, 20], [5, 5]], atol=0.1)
    assert np.flatnonzero(scene.cells("road sign")[0]).tolist() == [0, 5]


def test_mit_labelme_names_and_deleted_objects(folder, annotate):
    annotate(
        mit, [("Street  Lamp ", BOX), ("street lamp", BOX)], extra=mit_object("bus", TRIANGLE, deleted=1)
    )
    assert read_scenes(folder)[0].labels == ("street lamp", "street lamp")


@pytest.mark.parametrize("pattern", ["{kind}/{split}", "{split}/{kind}"])
@pytest.mark.parametrize("names", ["names: [no, '007']", "nc: 2\nnames:\n  1: 007\n  0: no\n"])
def test_ultralytics_splits_with_the_same_file_names(tmp_path, save, write, pattern, names):
    write(tmp_path / "data.yaml", names)
    for number, split in enumerate(["train", "val"]):
        save(tmp_path / pattern.format(kind="images", split=split) / "a.jpg")
        labels = write(
            tmp_path / pattern.format(kind="labels", split=split) / "a.txt", f"{number} .5 .5 .2 .2"
        )
    for source in (tmp_path, tmp_path / "data.yaml"):
        assert [scene.labels for scene in read_scenes(source)] == [("no",), ("007",)]
    only_val = read_scenes(tmp_path, labels.parent)
    assert [scene.labels for scene in only_val] == [("007",)] and len(only_val.unlisted) == 1


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("0.0\t0.5 0.5 5e-1 0.5 0.93\n\n", "names: [car]"),
        ("0 0,5 0,5 0,5 0,5", "names: [car]"),
        ("0 .25 .25 .75 .25 .75 .75 .25 .75 0.93", "names: [car]"),
        ("0 .5 .5 .5 .5 .1 .1 2 .9 .9 2", "names: [car]\nkpt_shape: [2, 3]"),
    ],
)
def test_yolo_lines_of_every_kind(folder, write, line, names):
    write(folder / "data.yaml", names)
    write(folder / "images" / "a.txt", line)
    assert_one_car(read_scenes(folder), [24, 16, 72, 48])


def test_yolo_without_names_says_that_it_uses_numbers(folder, annotate, caplog):
    annotate(yolo)
    (folder / "classes.txt").write_text("")
    assert read_scenes(folder).classes == ["0"] and "named by number" in caplog.text


def test_coco_tells_namesakes_apart_or_says_that_it_cannot(tmp_path, save, write):
    for split in ("train2017", "val2017"):
        save(tmp_path / split / "a.jpg")
    for name, image in [("instances_val2017.json", "a.jpg"), ("all.json", r"D:\data\val2017\a.jpg")]:
        (scene,) = read_scenes(tmp_path, write(tmp_path / "annotations" / name, coco([], image)))
        assert scene.image.parent.name == "val2017"
    with pytest.raises(FovealError, match="could be about"):
        read_scenes(tmp_path, write(tmp_path / "all.json", coco([])))
