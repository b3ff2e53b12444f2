"""Files beyond the stated limits are refused by a process that has no memory to spare for them."""

import struct
import subprocess
import sys

import pytest
from annotation_files import BOX, coco
from PIL import Image

from foveal.io.annotations.documents import MAX_JSON_BYTES, MAX_TEXT_BYTES
from foveal.io.model_file import MAX_MODEL_BYTES

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on the address space")

READ_UNDER_A_CAP = """
import pathlib, resource, sys
from foveal.errors import FovealError
from foveal.io.annotations import read_scenes
from foveal.io.images import read_image
from foveal.io.model_file import read_header

used = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 200 * 2**20,) * 2)
readers = {"": read_scenes, ".foveal": read_header, ".jpg": lambda path: read_image(path, at_least=64).size}
for path in map(pathlib.Path, sys.argv[1:]):
    try:
        print(readers[path.suffix](path))
    except FovealError as error:
        print(error)
"""


def read_under_a_cap(paths):
    command = [sys.executable, "-c", READ_UNDER_A_CAP, *map(str, paths)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()


def test_each_limit_is_named(tmp_path, save, write):
    def annotated(name, content, size=None):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        save(folder / "a.jpg")
        if name == "data.yaml":
            write(folder / "a.txt", "0 .5 .5 .2 .2")
        grown(write(folder / name, content), size)
        return folder

    def grown(path, size):
        with path.open("r+b") as file:
            file.truncate(size or path.stat().st_size)
        return path

    photo = bytearray(save(tmp_path / "a.jpg").read_bytes())
    struct.pack_into(">HH", photo, photo.index(b"\xff\xc0") + 5, 60000, 60000)
    model = write(tmp_path / "a.foveal", struct.pack("<Q", 100) + b'{"__metadata__":{"foveal":')
    entities = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(10))
    aliases = "".join(f"e{i + 1}: &e{i + 1} [{f'*e{i}, ' * 10}]\n" for i in range(10))
    masked = coco([("car", BOX)])
    masked["annotations"][0]["segmentation"] = {"size": [60000, 60000], "counts": [1, 60000**2 - 1]}
    expected = {
        write(tmp_path / "a.jpg", bytes(photo)): "limit of 250 megapixels",
        grown(model, MAX_MODEL_BYTES + 1): "limit of 4 GiB",
        annotated("all.json", masked): "limit of 250 megapixels",
        annotated("all.json", "{", MAX_JSON_BYTES + 1): "limit of 1024 MiB",
        annotated("a.json", "[" * 10**6): "nested",
        annotated("a.txt", "0 .5 .5 .2 .2\n", MAX_TEXT_BYTES + 1): "limit of 16 MiB",
        annotated("a.xml", "<a>" * 10**6): "limit of 100 levels",
        annotated("a.xml", f'<!DOCTYPE a [<!ENTITY e0 "x">{entities}]><a>&e10;</a>'): "entities",
        annotated("data.yaml", f"e0: &e0 x\n{aliases}names: *e10"): "no class name",
        annotated("data.yaml", "names: " + "[" * 10**5): "nested",
    }
    for message, cause in zip(read_under_a_cap(expected), expected.values(), strict=True):
        assert cause in message


def test_a_100_megapixel_photo_is_read_under_the_same_cap(tmp_path):
    Image.new("RGB", (11648, 8736), "teal").save(tmp_path / "a.jpg")
    assert read_under_a_cap([tmp_path / "a.jpg"]) == ["(11648, 8736)"]
