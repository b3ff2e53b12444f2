"""Recognising how a folder is annotated."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from foveal.errors import FovealError
from foveal.io.annotations.coco import is_coco, parse_coco
from foveal.io.annotations.documents import load_json, load_xml, reading
from foveal.io.annotations.labelme import is_labelme, parse_labelme
from foveal.io.annotations.matching import ImageIndex
from foveal.io.annotations.mit_labelme import is_mit_labelme, parse_mit_labelme
from foveal.io.annotations.names import Names, is_names_file, read_names
from foveal.io.annotations.records import Record
from foveal.io.annotations.voc import parse_voc
from foveal.io.annotations.yolo import looks_like_yolo, parse_yolo
from foveal.io.files import (
    MASK_FOLDERS,
    Listing,
    UnreadableFile,
    is_image,
    list_folder,
    suffix,
    unreadable,
    walk,
)

COCO, YOLO, VOC, LABELME, MIT_LABELME, LABEL_MAPS = (
    "COCO",
    "YOLO",
    "Pascal VOC",
    "labelme",
    "MIT LabelMe",
    "label maps",
)
SPLIT = re.compile(r"(train|training|val|valid|validation|test|testing)[-_]?(dev|\d*)", re.IGNORECASE)

_MAP_FOLDERS = MASK_FOLDERS | {"label", "labels", "annotations", "gt", "segmentation", "segmentationclass"}
_LOSSLESS = (".png", ".tif", ".tiff", ".bmp", ".pgm")
_OTHER_OVERLAYS = frozenset({"segmentationobject", "scribbles"})
_INNER_FOLDERS = _MAP_FOLDERS | {"images", "obj_train_data"}
_CHOOSE = "Choose one with --annotations (in Python, annotations=)."


@dataclass
class Layout:
    name: str
    records: list[Record] = field(default_factory=list)
    names: list[Names] = field(default_factory=list)


def find_layout(source: Path, annotations: Path | None) -> tuple[Layout, ImageIndex]:
    """The one set of annotations at `annotations`, or else under `source`, and the images under `source`."""
    for path in (source, annotations or source):
        try:
            path.stat()
        except OSError as error:
            raise unreadable(path, error) from error
    if not source.is_dir():
        if annotations or is_image(source):
            raise FovealError(f"{source} is a file. Give the folder that holds the images.")
        source, annotations = _data_set_folder(source), source
    given = annotations or source
    root = given if given.is_dir() else given.parent
    listings = list(walk(source))
    if given.is_dir() or is_names_file(given.name):
        searched = listings if root == source else list(walk(root))
    else:
        searched = [Listing(root, [given.name], [])]

    apart = given.is_dir() and not source.resolve().is_relative_to(given.resolve())
    maps = [listing for listing in searched if _holds_maps(listing, root, apart)]
    overlays = {listing.folder.resolve() for listing in maps}
    index = ImageIndex(
        listing
        for listing in listings
        if not (_is_under(listing.folder, source, _OTHER_OVERLAYS) or _holds_maps(listing, source, False))
        and listing.folder.resolve() not in overlays
    )
    if not index.images:
        raise FovealError(f"{source} holds no images. Give the folder that holds them.")

    names_for = _names_finder(given, source, searched)
    layouts = list(_numbered_layouts(searched, maps, index, names_for))
    damaged: list[Record] = []
    if given.is_dir() or not is_names_file(given.name):
        layouts += _document_layouts(searched, index, damaged)
    return _choose(layouts, damaged, given, bool(maps)), index


def _choose(layouts: list[Layout], damaged: list[Record], given: Path, has_maps: bool) -> Layout:
    if len(layouts) > 1:
        places = ", ".join(f"{layout.name} in {_place(layout)}" for layout in layouts[:8])
        raise FovealError(f"{given} holds several sets of annotations: {places}. {_CHOOSE}")
    if layouts:
        kind = suffix(layouts[0].records[0].origin) if layouts[0].name != COCO else None
        layouts[0].records += [record for record in damaged if suffix(record.origin) == kind]
        return layouts[0]
    if damaged and damaged[0].error:
        raise damaged[0].error
    if has_maps:
        raise FovealError(
            f"{given} has label maps but no list of their classes. "
            "Add a classes.txt whose line n, counted from 0, names value n."
        )
    raise FovealError(
        f"Found no annotations in {given}. Foveal reads COCO JSON, YOLO text, Pascal VOC XML, labelme JSON, "
        "MIT LabelMe XML and PNG label maps. If they are elsewhere, give their path with --annotations."
    )


def _place(layout: Layout) -> Path:
    origins = [record.origin for record in layout.records]
    if layout.name == COCO:
        return origins[0]
    return next(up for up in origins[0].parents if all(origin.is_relative_to(up) for origin in origins))


def _data_set_folder(file: Path) -> Path:
    """Where the images are, when only an annotation file is given."""
    return (
        file.absolute().parent.parent if file.absolute().parent.name.lower() in _MAP_FOLDERS else file.parent
    )


def _is_under(folder: Path, root: Path, names: frozenset[str]) -> bool:
    return any(part.lower() in names for part in folder.relative_to(root).parts)


def _holds_maps(listing: Listing, root: Path, named_by_user: bool) -> bool:
    if not named_by_user and not _is_under(listing.folder, root, _MAP_FOLDERS):
        return False
    images = [name for name in listing.files if is_image(name)]
    others = {name.rpartition(".")[0] for name in listing.files if not is_image(name)}
    return bool(images) and all(
        suffix(name) in _LOSSLESS and name.rpartition(".")[0] not in others for name in images
    )


def _files(listings: list[Listing], *suffixes: str) -> Iterator[Path]:
    for listing in listings:
        yield from (listing.folder / name for name in listing.files if suffix(name) in suffixes)


def _names_finder(given: Path, source: Path, searched: list[Listing]) -> Callable[[Path], Names | None]:
    """The class names for a folder of labels: the nearest list above it, or else the one near the images."""
    if not given.is_dir() and is_names_file(given.name):
        return cache(lambda _: read_names([given]))
    root = given if given.is_dir() else given.parent

    @cache
    def listed_in(folder: Path) -> Names | None:
        return read_names(folder / name for name in list_folder(folder).files if is_names_file(name))

    @cache
    def listed_anywhere() -> Names | None:
        return read_names(
            entry.folder / name for entry in searched for name in entry.files if is_names_file(name)
        )

    def upwards(folder: Path, top: Path) -> Iterator[Path]:
        yield folder
        # Above what the user named, only while that is plainly a part of a larger data set.
        while folder != top and folder.is_relative_to(top):
            yield (folder := folder.parent)
        folder = folder.resolve()
        while folder.name.lower() in _INNER_FOLDERS or SPLIT.fullmatch(folder.name):
            yield (folder := folder.parent)

    @cache
    def names_for(folder: Path) -> Names | None:
        beside = [root.resolve().parent] if root != source else []
        places = [*upwards(folder, root), *upwards(source, source), *beside]
        return next(filter(None, map(listed_in, places)), None) or listed_anywhere()

    return names_for


def _numbered_layouts(
    searched: list[Listing], maps: list[Listing], index: ImageIndex, names_for: Callable[[Path], Names | None]
) -> Iterator[Layout]:
    texts = [path for path in _files(searched, ".txt") if not is_names_file(path.name)]
    labels = [path for path in texts if index.has_namesake(path) or looks_like_yolo(path)]
    if any(map(looks_like_yolo, labels)):
        names = {folder: names_for(folder) for folder in dict.fromkeys(path.parent for path in labels)}
        records = [_attempt(path, partial(parse_yolo, path, names[path.parent])) for path in labels]
        yield Layout(YOLO, records, [found for found in names.values() if found])
    if maps and (map_names := names_for(maps[0].folder)):
        yield Layout(LABEL_MAPS, [Record(path) for path in _files(maps, *_LOSSLESS)], [map_names])


def _attempt(path: Path, parse: Callable[[], Record]) -> Record:
    try:
        with reading(path):
            return parse()
    except UnreadableFile as error:
        return Record(path, error=error)


def _document_layouts(searched: list[Listing], index: ImageIndex, damaged: list[Record]) -> list[Layout]:
    """The layouts that JSON and XML files make up. Files that fit none, and should, join `damaged`."""
    layouts: dict[object, Layout] = {}
    for path in _files(searched, ".json", ".xml"):
        try:
            with reading(path):
                name, records = _parse_document(path)
                if not name and index.has_namesake(path):
                    raise FovealError(
                        "it is in no annotation format that Foveal reads. Correct or remove it."
                    )
        except UnreadableFile as error:
            damaged.append(Record(path, error=error))
            continue
        if records:
            # XML files form one set, since one without objects could be in either format.
            layout = layouts.setdefault(path if name == COCO else suffix(path), Layout(name))
            layout.name = MIT_LABELME if name == MIT_LABELME else layout.name
            layout.records += records
        if len(layouts) > 3:
            break  # enough to show the choice, and COCO files can be huge
    return list(layouts.values())


def _parse_document(path: Path) -> tuple[str, list[Record]]:
    if suffix(path) == ".xml":
        root = load_xml(path)
        if root.tag != "annotation":
            return "", []
        return (
            (MIT_LABELME, [parse_mit_labelme(root, path)])
            if is_mit_labelme(root)
            else (VOC, [parse_voc(root, path)])
        )
    document = load_json(path)
    if is_coco(document):
        return COCO, parse_coco(document, path)
    return (LABELME, [parse_labelme(document, path)]) if is_labelme(document) else ("", [])
