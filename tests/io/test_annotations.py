import numpy as np
import pytest
from annotation_files import (
    BOX,
    LAYOUTS,
    assert_one_car,
    coco,
    every_format,
    labelme,
    mit,
    sized_formats,
    voc,
    yolo,
)

from foveal.io.annotations import read_scenes
from foveal.io.files import UnreadableFile


@every_format
def test_each_format_is_recognised_among_stray_files(folder, annotate, write, writer):
    path = annotate(writer)
    for name in ("README.txt", "train.txt", "broken.json.bak", "labels/._a.xml", "__MACOSX/a.txt"):
        write(folder / name, "images/a.jpg\n")
    write(folder / "package.json", {"images": 3})
    write(folder / "project.xml", "<project/>")
    scenes = read_scenes(folder)
    assert_one_car(scenes)
    assert (scenes.layout, scenes.classes, scenes.files[0]) == (LAYOUTS[writer], ["car"], path)
    assert_one_car(read_scenes(folder / "images", folder / "labels"))
    assert_one_car(read_scenes(path))


@every_format
def test_relative_paths(folder, annotate, monkeypatch, writer):
    annotate(writer)
    monkeypatch.chdir(folder)
    assert_one_car(read_scenes("."))
    monkeypatch.chdir(folder / "images")
    assert_one_car(read_scenes(".", "../labels"))


@every_format
def test_byte_order_mark_crlf_and_windows_paths(folder, annotate, writer):
    for path in (annotate(writer, image=r"C:\Users\José\Pictures\A.JPG"), folder / "classes.txt"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert_one_car(read_scenes(folder))


@every_format
def test_corners_in_any_order_and_past_the_edge(folder, annotate, writer):
    annotate(writer, [("car", [110, 40, 48, -6]), ("car", [100, 10, 120, 20])])
    assert_one_car(read_scenes(folder), [48, 0, 96, 40])


@sized_formats
@pytest.mark.parametrize(("size", "scale"), [((0, 0), 1), (("", ""), 1), ((960, 640), 10)])
def test_a_missing_size_and_images_scaled_after_labelling(folder, annotate, writer, size, scale):
    annotate(writer, [("car", [scale * edge for edge in BOX])], size=size)
    assert_one_car(read_scenes(folder))


@every_format
@pytest.mark.parametrize("orientation", [3, 6])
def test_boxes_drawn_on_the_upright_photo(folder, annotate, save, writer, orientation):
    save(folder / "images" / "a.jpg", orientation=orientation)
    annotate(writer)
    assert_one_car(read_scenes(folder))


@sized_formats
@pytest.mark.parametrize(
    ("orientation", "size", "drawn"),
    [
        (5, (64, 96), [8, 10.5, 40, 30.25]),
        (6, (64, 96), [8, 65.75, 40, 85.5]),
        (7, (64, 96), [24, 65.75, 56, 85.5]),
        (8, (64, 96), [24, 10.5, 56, 30.25]),
        (6, (0, 0), [8, 65.75, 40, 85.5]),
    ],
)
def test_boxes_drawn_on_the_stored_pixels(folder, annotate, save, writer, orientation, size, drawn):
    save(folder / "images" / "a.jpg", orientation=orientation)
    annotate(writer, [("car", drawn)], size=size)
    assert_one_car(read_scenes(folder))


@sized_formats
def test_a_size_that_no_tag_explains_is_not_guessed(folder, annotate, writer):
    annotate(writer, size=(64, 96))
    with pytest.raises(UnreadableFile, match=r"records 64×96 for .*a\.jpg, which is 96×64"):
        read_scenes(folder)


@pytest.mark.parametrize("writer", [labelme, voc, mit, yolo])
def test_empty_and_missing_files_are_negatives(folder, annotate, save, write, writer):
    empty = annotate(writer).with_stem("b")
    write(empty, writer([], image="b.jpg"))
    for name in ("b.jpg", "c.PNG", "nothing/d.jpg", "test/e.jpg"):
        save(folder / "images" / name)
    scenes = read_scenes(folder)
    assert [(scene.image.stem, len(scene.labels)) for scene in scenes] == [
        ("a", 1),
        ("b", 0),
        ("c", 0),
        ("d", 0),
    ]
    assert scenes.unlisted == (folder / "images" / "test" / "e.jpg",)


def sorted_objects(scene):
    objects = sorted(zip(scene.labels, scene.boxes.round().tolist(), strict=True))
    return [name for name, _ in objects], np.reshape([box for _, box in objects], (-1, 4))


def assert_same_objects(scenes, others):
    by_name = {scene.image.name: scene for scene in others}
    assert len(scenes) == len(by_name)
    for scene in scenes:
        (names, boxes), (other_names, other_boxes) = map(sorted_objects, (scene, by_name[scene.image.name]))
        assert names == other_names
        np.testing.assert_allclose(boxes, other_boxes, atol=1)


@pytest.mark.filterwarnings("ignore")
def test_supervision_agrees_and_its_data_sets_are_read(folder, annotate):
    sv = pytest.importorskip("supervision")
    path = annotate(coco, [("car", BOX), ("bus", [40, 0, 96, 64])])
    dataset = sv.DetectionDataset.from_coco(str(folder / "images"), str(path))
    assert_same_objects(read_scenes(dataset), read_scenes(folder))
    detections = dataset.annotations[dataset.image_paths[0]]
    detections.mask = np.zeros((2, 64, 96), bool)
    detections.mask[1, :32, 48:] = True
    np.testing.assert_allclose(read_scenes(dataset)[0].extent("bus").center, [72, 16], atol=0.2)


@pytest.mark.filterwarnings("ignore")
def test_four_formats_of_voc24_give_the_same_51_boxes(data):
    sv = pytest.importorskip("supervision")
    root = data / "voc24"
    reference = read_scenes(
        sv.DetectionDataset.from_pascal_voc(str(root / "images"), str(root / "pascal_voc"))
    )
    first = read_scenes(root, root / "pascal_voc")
    assert (len(first), sum(len(scene.labels) for scene in first)) == (24, 51)
    for other in [reference] + [read_scenes(root, root / name) for name in ("coco", "labelme", "darknet")]:
        assert_same_objects(first, other)


def test_mit_labelme_and_siftflow(data):
    assert [scene.labels for scene in read_scenes(data / "mit_labelme")] == [
        ("window", "license plate"),
        (),
        (),
    ]
    scenes = read_scenes(data / "siftflow")
    assert (len(scenes), len(scenes.classes)) == (2686, 33)
    assert [scenes.counts()[name] for name in ("car", "person", "sign", "boat")] == [646, 342, 219, 87]
