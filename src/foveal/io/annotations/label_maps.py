"""Label maps: an image whose pixel values number the classes. An object is a connected region."""

from pathlib import Path

import numpy as np

from foveal.errors import FovealError
from foveal.io.annotations.names import Names
from foveal.io.annotations.regions import CLASS, LEFT, N_COLUMNS, count_runs, scan
from foveal.io.annotations.shapes import clean_name
from foveal.io.files import unreadable
from foveal.io.footprints import GRID, Footprints
from foveal.io.images import Geometry, fit_overlay, image_geometry, open_image, upright
from foveal.io.scenes import Scene

MAX_RUNS = 8_000_000

_NOT_CLASSES = frozenset({"background", "unlabeled", "unlabelled", "void", "ignore"})
_VOID_VALUES = (255, 65535)


class LabelMapReader:
    def __init__(self, names: Names) -> None:
        self.names = names
        cleaned = {value: clean_name(name) for value, name in names.by_number.items() if 0 <= value < 2**16}
        self.classes = sorted(
            {name for name in cleaned.values() if name.strip("_").lower() not in _NOT_CLASSES}
        )
        position = {name: index for index, name in enumerate(self.classes)}
        # Values that the list does not name go to one more class, whose presence is an error.
        self.class_of = np.full(2**16, len(self.classes), np.int32)
        self.class_of[[0, *_VOID_VALUES]] = -1
        self.class_of[list(cleaned)] = [position.get(name, -1) for name in cleaned.values()]

    def read(self, image: Path, label_map: Path) -> Scene:
        geometry = image_geometry(image)
        try:
            return self._scene(image, geometry.size, _read_values(label_map, geometry))
        except Exception as error:  # decoders raise nearly every kind on a damaged file
            raise unreadable(label_map, error) from error

    def _scene(self, image: Path, size: tuple[int, int], values: np.ndarray) -> Scene:
        n_runs = count_runs(values)
        if n_runs > MAX_RUNS:
            raise FovealError(f"its value changes more than {MAX_RUNS:,} times, as in a photo. Remove it.")
        runs = np.empty((n_runs, N_COLUMNS), np.int32)
        sums = np.zeros((len(self.classes) + 1, 5))
        cells = np.zeros((len(sums), GRID), np.uint16)
        regions = runs[: scan(values, self.class_of, runs, sums, cells)]
        if sums[-1, 0]:
            unnamed = values[self.class_of[values] == len(self.classes)].min()
            raise FovealError(
                f"it holds the value {unnamed}, which {self.names.path} does not name. "
                "Line n of that file, counted from 0, must name value n."
            )
        labels = tuple([self.classes[index] for index in regions[:, CLASS].tolist()])
        boxes = regions[:, LEFT:].astype(np.float32)
        if size != values.shape[::-1]:
            boxes *= np.tile(np.divide(size, values.shape[::-1]), 2)
        present = sums[:, 0].nonzero()[0]
        names = tuple([self.classes[index] for index in present.tolist()])
        footprints = Footprints(
            names, sums.take(present, 0)[:, 1:].astype(np.float32), cells.take(present, 0)
        )
        return Scene(image, size, labels, boxes, footprints=footprints)


def _read_values(path: Path, geometry: Geometry) -> np.ndarray:
    """The pixel values; of a palette image, the indices."""
    with path.open("rb") as file:
        image = fit_overlay(upright(open_image(file)), geometry)
    values = np.asarray(image)
    if image.mode in ("L", "P", "I;16"):
        return values
    if image.mode in ("RGB", "RGBA") and (values[..., 1:3] != values[..., :1]).any():
        raise FovealError(
            "its classes are colours. Save it as a grey or palette PNG whose values number them."
        )
    values = values[..., 0] if values.ndim == 3 else values
    if image.mode == "F" or values.min() < 0 or values.max() >= 2**16:
        raise FovealError("its values are not whole numbers from 0 to 65535. Save it as a grey PNG.")
    return values.astype(np.uint16)
