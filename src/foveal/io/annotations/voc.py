"""Pascal VOC XML: one file of boxes for each image."""

from pathlib import Path
from xml.etree.ElementTree import Element

from foveal.errors import FovealError
from foveal.io.annotations.records import Box, Record, Shape, class_name, corners, number, recorded_size


def parse_voc(root: Element, path: Path) -> Record:
    size = recorded_size(root.findtext("size/width"), root.findtext("size/height"))
    record = Record(path, root.findtext("filename") or root.findtext("path") or "", size)
    # Only direct children are read: a <part> has a name and a box of its own.
    for position, element in enumerate(root.findall("object"), 1):
        what = f"object {position}"
        record.shapes.append(
            Shape(class_name(element.findtext("name"), what), box_of(element.find("bndbox"), what))
        )
    return record


def box_of(element: Element | None, what: str) -> Box:
    if element is None:
        raise FovealError(f"{what} has no box. Give it one, or remove it.")
    return corners(
        *(number(element.findtext(tag), f"<{tag}> of {what}") for tag in ("xmin", "ymin", "xmax", "ymax"))
    )
