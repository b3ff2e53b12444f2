import base64
import copy
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveal.errors import FovealError
from foveal.io.annotations import documents, read_scenes
from foveal.io.files import UnreadableFile

BOX = [10.5, 8, 30.25, 40]
TRIANGLE = [[12, 8], [84, 8], [12, 56]]


def coco(objects, image="a.jpg", size=(96, 64)):
    names = sorted({name for name, _ in objects})
    return {
        "images": [{"id": 7, "file_name": image, "width": size[0], "height": size[1]}],
        "categories": [{"id": 0, "name": "parent"}]
        + [{"id": 10 * i + 3, "name": n} for i, n in enumerate(names)],
        "annotations": [
            {"image_id": 7, "category_id": 10 * names.index(name) + 3, "bbox": [x0, y0, x1 - x0, y1 - y0]}
            for name, (x0, y0, x1, y1) in objects
        ],
    }


def labelme(objects, image="a.jpg", size=(96, 64)):
    shapes = [
        {"label": name, "points": [box[:2], box[2:]], "shape_type": "rectangle"} for name, box in objects
    ]
    return {"shapes": shapes, "imagePath": image, "imageWidth": size[0], "imageHeight": size[1]}


def voc(objects, image="a.jpg", size=(96, 64)):
    box = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>".format
    part = f"<part><name>wheel</name>{box(1, 1, 2, 2)}</part>"
    body = "".join(f"<object>{part}<name>{name}</name>{box(*xyxy)}</object>\n" for name, xyxy in objects)
    sides = "<size><width>{}</width><height>{}</height></size>".format(*size)
    return f"<annotation>\n<filename>{image}</filename>{sides}\n{body}</annotation>\n"


def mit_object(name, points, deleted=0):
    polygon = "".join(f"<pt><x>\n{x}\n</x><y>{y}</y></pt>" for x, y in points)
    return f"<object><name>\n{name}\n</name><deleted>{deleted}</deleted><polygon>{polygon}</polygon></object>"


def mit(objects, image="a.jpg", size=(96, 64), extra=""):
    body = "".join(mit_object(name, [(a, b), (c, b), (c, d), (a, d)]) for name, (a, b, c, d) in objects)
    sides = "<imagesize><ncols>{}</ncols><nrows>{}</nrows></imagesize>".format(*size)
    return f"<annotation><filename>\n{image}\n</filename>{sides}{body}{extra}</annotation>"


def yolo(objects, image="a.jpg", size=(96, 64)):
    rows = [np.divide([(a + c) / 2, (b + d) / 2, c - a, d - b], size * 2) for _, (a, b, c, d) in objects]
    return "".join(f"0 {' '.join(map(str, row))}\n" for row in rows)


FILES = {coco: "all.json", labelme: "a.json", voc: "a.xml", mit: "a.xml", yolo: "a.txt"}
LAYOUTS = {coco: "COCO", labelme: "labelme", voc: "Pascal VOC", mit: "MIT LabelMe", yolo: "YOLO"}
every_format = pytest.mark.parametrize("writer", FILES)
sized_formats = pytest.mark.parametrize("writer", [coco, labelme, voc, mit])


@pytest.fixture
def folder(tmp_path, save, write):
    save(tmp_path / "images" / "a.jpg")
    write(tmp_path / "classes.txt", "car\n")
    return tmp_path


@pytest.fixture
def annotate(folder, write):
    def annotate(writer, objects=(("car", BOX),), **options):
        return write(folder / "labels" / FILES[writer], writer(objects, **options))

    return annotate


def assert_one_car(scenes, box=BOX):
    assert (scenes[0].size, scenes[0].labels) == ((96, 64), ("car",))
    np.testing.assert_allclose(scenes[0].boxes, [box], atol=1e-3)
    np.testing.assert_allclose(scenes[0].extent("car").center, np.reshape(box, (2, 2)).mean(0), atol=0.3)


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
        {"label": "Road  sign", "shape_type": "point", "points": [[96, 5]]},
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


def test_coco_tells_namesakes_apart_or_says_that_it_cannot(tmp_path, save, write):
    for split in ("train2017", "val2017"):
        save(tmp_path / split / "a.jpg")
    for name, image in [("instances_val2017.json", "a.jpg"), ("all.json", r"D:\data\val2017\a.jpg")]:
        (scene,) = read_scenes(tmp_path, write(tmp_path / "annotations" / name, coco([], image)))
        assert scene.image.parent.name == "val2017"
    with pytest.raises(FovealError, match="could be about"):
        read_scenes(tmp_path, write(tmp_path / "all.json", coco([])))


def test_several_layouts_or_none_ask_for_a_choice(folder, annotate):
    with pytest.raises(FovealError, match="Found no annotations"):
        read_scenes(folder)
    path = annotate(coco)
    annotate(yolo)
    with pytest.raises(FovealError, match=r"YOLO in .*labels, COCO in .*all\.json.*--annotations"):
        read_scenes(folder)
    assert read_scenes(folder, path).layout == "COCO"


@every_format
def test_labels_that_match_no_image_are_never_all_negative(folder, annotate, writer):
    annotate(writer)
    (folder / "images" / "a.jpg").rename(folder / "images" / "z.jpg")
    with pytest.raises(FovealError, match="match none of the 1 images"):
        read_scenes(folder, on_error=print)


@pytest.mark.parametrize("writer", [labelme, voc, yolo])
def test_faulty_files_stop_the_read_or_are_skipped_not_made_negative(folder, annotate, save, write, writer):
    good = annotate(writer)
    write(good.with_stem("orphan"), writer([("car", BOX)], image="orphan.jpg"))
    write(good.with_stem("cut"), good.read_bytes()[:9])
    save(folder / "images" / "cut.jpg")
    write(folder / "images" / "corrupt.jpg", "junk")
    with pytest.raises(UnreadableFile, match=r"cut|orphan"):
        read_scenes(folder)
    errors = []
    assert len(read_scenes(folder, on_error=errors.append)) == 1
    assert sorted(error.path.stem for error in errors) == ["corrupt", "cut", "orphan"]


ENTITIES = '<!DOCTYPE annotation [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]><annotation>&b;</annotation>'


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "0 .5 .5 .2 .2\n3 .5 .5 .2 .2", "line 2 has class 3"),
        ("a.txt", "0 48 32 10 10", "from 0 to 1"),
        ("a.txt", "0 .5 .5 .2 .2\n0 .5 nan .2 .2", "line 2 is 'nan'"),
        ("a.txt", "0,0.5,0.5,0.2,0.2", "with spaces"),
        ("a.txt", b"0 .5 .5 .2 .2 # caf\xe9", "UTF-8"),
        ("a.xml", voc([("car", [1, "", 3, 4])]), "<ymin> of object 1"),
        ("a.xml", voc([(" ", BOX)]), "no class name"),
        ("a.xml", ENTITIES, "entities"),
        ("a.xml", "<annotation>" + "<a>" * 500, "limit of 100 levels"),
        ("a.json", "[" * 200_000, "nested"),
        ("all.json", coco([("car", BOX)]) | {"categories": []}, "category_id 3"),
        ("all.json", coco([]) | {"images": [{"id": 1, "file_name": "a.jpg"}] * 2}, "two images"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_faults_are_named_with_their_place(folder, write, name, content, message):
    write(folder / name, content)
    with pytest.raises(UnreadableFile, match=f"{name}: .*{message}"):
        read_scenes(folder)


def test_an_oversized_file_is_refused_unread(folder):
    with (folder / "all.json").open("wb") as file:
        file.truncate(documents.MAX_JSON_BYTES + 1)
    with pytest.raises(UnreadableFile, match="limit of 1024 MiB"):
        read_scenes(folder)


def assert_sound_or_refused(folder):
    try:
        scenes = read_scenes(folder)
    except FovealError as error:
        assert str(folder) in str(error)
        return
    for scene in scenes:
        assert (scene.boxes >= 0).all() and (scene.boxes <= scene.size * 2).all()
        assert all(np.isfinite(scene.extent(name)).all() and scene.cells(name).any() for name in scene.labels)


@pytest.mark.parametrize("writer", [coco, labelme])
@given(st.data())
def test_any_json_value_anywhere(tmp_path_factory, save, write, writer, data):
    root = tmp_path_factory.getbasetemp() / f"any {writer.__name__}"
    save(root / "a.jpg")
    node = document = writer([("car", BOX)])
    document.get("annotations", [{}])[0]["segmentation"] = [np.ravel(TRIANGLE).tolist()]
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not isinstance(node[key], dict | list) or data.draw(st.integers(0, 3)) == 0:
            break
        node = node[key]
    odd = st.sampled_from([None, True, "", "x", [], [[]], {}, {"a": 1}, 10**400, -1, 0])
    node[key] = copy.deepcopy(data.draw(odd | st.floats()))
    write(root / "a.json", document)
    assert_sound_or_refused(root)


@pytest.mark.parametrize("writer", [voc, mit, yolo])
@given(st.integers(0, 999), st.integers(0, 9), st.text("0123456789.-e <>/\n", max_size=4))
def test_any_edit_to_text(tmp_path_factory, save, write, writer, position, length, inserted):
    root = tmp_path_factory.getbasetemp() / f"any {writer.__name__}"
    save(root / "a.jpg")
    text = writer([("car", BOX)] * 2)
    position %= len(text)
    write(root / FILES[writer], text[:position] + inserted + text[position + length :])
    assert_sound_or_refused(root)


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
