"""From an annotated folder to scenes."""

import logging
import math
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from foveal.errors import FovealError, OnError
from foveal.io.annotations.detections import is_detection_dataset, parse_detection_dataset
from foveal.io.annotations.layouts import COCO, LABEL_MAPS, LABELME, SPLIT, YOLO, Layout, find_layout
from foveal.io.annotations.matching import ImageIndex
from foveal.io.annotations.records import Record
from foveal.io.annotations.shapes import build_scene, clean_name
from foveal.io.files import PathLike, UnreadableFile
from foveal.io.images import image_size
from foveal.io.scenes import Scene, Scenes

_CHUNK = 64
_LARGE_MAP = 250_000  # pixels; threads that read smaller ones only wait for the GIL


def read_scenes(
    source: Any, annotations: PathLike | None = None, *, on_error: OnError | None = None
) -> Scenes:
    """Read a folder of annotated images, or supervision's `DetectionDataset`. No image is decoded.

    The layout is recognised. `annotations` is the file or folder to use when there are several, or when
    they lie outside `source`. A file that is damaged or missing raises `UnreadableFile`; with `on_error`,
    that is called instead, and the image is left out.
    """
    report = on_error or _raise
    if is_detection_dataset(source):
        if annotations is not None:
            raise FovealError("A DetectionDataset has its own annotations. Leave out `annotations`.")
        pairs = parse_detection_dataset(source)
        return Scenes(_build(pairs, build_scene, report), layout="supervision")
    if not isinstance(source, str | os.PathLike):
        raise FovealError(
            f"Scenes are read from a folder or a DetectionDataset, not {type(source).__name__}."
        )

    layout, index = find_layout(Path(source), None if annotations is None else Path(annotations))
    if layout.name == YOLO and not layout.names:
        logging.getLogger("foveal").warning(
            "Found no names in a data.yaml or classes.txt, so classes are named by number."
        )
    records, doubtful = _match(layout, index, Path(source), report)
    unlisted = _unlisted(layout, index.images, records, doubtful)
    left_out = {*unlisted, *doubtful}
    pairs = [(image, records.get(image) or Record(image)) for image in index.images if image not in left_out]
    if layout.name == LABEL_MAPS:
        scenes = _read_label_maps(layout, pairs, report)
    else:
        spelling = _merged_spellings(layout.records) if layout.name == LABELME else {}
        scenes = _build(pairs, partial(build_scene, spelling=spelling), report)
    if not scenes:
        raise FovealError(f"None of the annotated images in {source} could be read.")
    files = dict.fromkeys(
        [record.origin for record in layout.records] + [names.path for names in layout.names]
    )
    return Scenes(scenes, layout=layout.name, unlisted=unlisted, files=files)


def _raise(error: UnreadableFile) -> None:
    raise error


def _match(
    layout: Layout, index: ImageIndex, source: Path, report: OnError
) -> tuple[dict[Path, Record], set[Path]]:
    """The record of each image, and the images whose annotations could not be read."""
    records: dict[Path, Record] = {}
    doubtful: set[Path] = set()
    errors = []
    for record in layout.records:
        found = index.find(record, named_after_image=layout.name != COCO)
        if error := record.error or _mismatch(record, found, records, source):
            errors.append(error)
            doubtful.update(found)
        else:
            records[found[0]] = record
    if not records and not doubtful:
        first = layout.records[0]
        raise FovealError(
            f"The {layout.name} annotations match none of the {len(index.images)} images in {source}: "
            f"{first.origin} is about {first.image or first.origin.stem!r}, and the images have names like "
            f"{index.images[0].name!r}. Check that the two belong together."
        )
    for error in errors:
        report(error)
    return records, doubtful


def _mismatch(
    record: Record, found: list[Path], records: dict[Path, Record], source: Path
) -> UnreadableFile | None:
    if not found:
        name = record.image or record.origin.stem
        cause = f"its image {name!r} is not in {source}. Add the image, or remove its labels."
    elif len(found) > 1:
        cause = (
            f"it could be about {found[0]} or {found[1]}. Rename one, or give only the folder that is meant."
        )
    elif found[0] in records:
        cause = (
            f"it is about {found[0]}, and so is {records[found[0]].origin}. "
            "Remove one, or choose a folder with --annotations (in Python, annotations=)."
        )
    else:
        return None
    return UnreadableFile(record.origin, cause)


def _unlisted(
    layout: Layout, images: list[Path], records: dict[Path, Record], doubtful: set[Path]
) -> list[Path]:
    """The images about which nothing is known, as opposed to those known to have no objects.

    Tools that write a file for each image write none for an empty one. A whole split without a file, though,
    is a test set whose labels are withheld, or one whose labels were not asked for.
    """
    bare = [image for image in images if image not in records and image not in doubtful]
    if layout.name in (COCO, LABEL_MAPS):
        return bare
    labelled = {up for folder in {image.parent for image in records} for up in (folder, *folder.parents)}
    withheld = {
        folder
        for folder in {image.parent for image in bare}
        if any(SPLIT.fullmatch(up.name) and up not in labelled for up in (folder, *folder.parents))
    }
    # Labels that lie beside an image, but outside the chosen annotations, do not make it empty.
    beside = {
        record.origin.suffix for image, record in records.items() if record.origin.parent == image.parent
    }
    passed_over = {image for image in bare if any(image.with_suffix(ending).exists() for ending in beside)}
    withheld |= {image.parent for image in passed_over} - labelled
    return [image for image in bare if image.parent in withheld or image in passed_over]


def _merged_spellings(records: Iterable[Record]) -> dict[str, str]:
    """Lower case for each name that was typed in more than one way."""
    spellings: dict[str, set[str]] = {}
    for name in {clean_name(shape.name) for record in records for shape in record.shapes}:
        spellings.setdefault(name.lower(), set()).add(name)
    return {name: lower for lower, names in spellings.items() if len(names) > 1 for name in names}


def _build(
    pairs: list[tuple[Path, Record]], build: Callable[[Path, Record], Scene], report: OnError
) -> list[Scene]:
    scenes = []
    for image, record in pairs:
        try:
            scenes.append(build(image, record))
        except UnreadableFile as error:
            report(error)
    return scenes


def _has_large_maps(layout: Layout) -> bool:
    try:
        return math.prod(image_size(layout.records[0].origin)) > _LARGE_MAP
    except UnreadableFile:  # reported when its turn comes
        return False


def _read_label_maps(layout: Layout, pairs: list[tuple[Path, Record]], report: OnError) -> list[Scene]:
    from foveal.io.annotations.label_maps import LabelMapReader  # brings in Numba

    reader = LabelMapReader(layout.names[0])

    def read_chunk(start: int) -> tuple[list[Scene], list[UnreadableFile]]:
        errors: list[UnreadableFile] = []
        chunk = pairs[start : start + _CHUNK]
        return _build(chunk, lambda image, record: reader.read(image, record.origin), errors.append), errors

    scenes = []
    pool = ThreadPoolExecutor(2 if _has_large_maps(layout) else 1)
    try:
        for built, errors in pool.map(read_chunk, range(0, len(pairs), _CHUNK)):
            scenes += built
            for error in errors:
                report(error)
    finally:
        pool.shutdown(cancel_futures=True)
    if scenes and not any(scene.labels for scene in scenes):
        raise FovealError(
            f"No label map holds a class of {layout.names[0].path}. Value n stands for line n, from 0, "
            "and 255 for no class; so save a black-and-white mask with the values 0 and 1."
        )
    return scenes
