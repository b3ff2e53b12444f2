"""From a picture to what a scene model reads: a vector for all of it, and one for each cell."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from foveal.context.arrays import GRID
from foveal.context.encoders import Encoder, GaborEncoder, MapEncoder
from foveal.errors import FovealError
from foveal.features import Backbone, Gist, Network
from foveal.features.scene_map import STRIDE, scene_map
from foveal.io.images import Picture
from foveal.io.scenes import Scene
from foveal.numerics.resize import resize
from foveal.numerics.stages import stage
from foveal.scenes.scale import Scale

_NAMED = {None: Network, "network": Network, "gabor": Gist}
_NO_CELLS = np.zeros((*GRID, 0), np.uint8)


class Description(NamedTuple):
    features: np.ndarray
    cells: np.ndarray  # bytes (rows, columns, channels)

    @property
    def levels(self) -> np.ndarray:
        return self.cells.sum(axis=(0, 1), dtype=np.uint32) / np.float32(
            len(self.cells) * self.cells.shape[1]
        )


@stage("scene-describer")
@dataclass(frozen=True)
class Describer:
    """`features` describe the whole image, and `cells` each cell. When they are one, so is the work.

    Only the network has a `scale`. Without it, every picture is squeezed into one square.
    """

    features: Any
    cells: Network | Gist | None
    scale: Scale | None = None

    @classmethod
    def suited(
        cls, features: Any, uses_cells: bool, scenes: Sequence[Scene], classes: Sequence[str], zoom: float = 1
    ) -> "Describer":
        if isinstance(features, str | None) and features in _NAMED:
            features = _NAMED[features]()
        if not (hasattr(features, "transform") and hasattr(features, "size")):
            raise FovealError(
                f"features must be 'network', 'gabor', or a part such as Gist(), not {features!r}."
            )
        features = features.resolved() if hasattr(features, "resolved") else features
        if isinstance(features, Network) or (uses_cells and isinstance(features, Backbone)):
            network = features if isinstance(features, Network) else Network().resolved()
            return cls(features, network if uses_cells else None, Scale.suited(scenes, classes, zoom))
        shared = isinstance(features, Gist) and features.cells == GRID[0] and features.contrast is not None
        return cls(features, None if not uses_cells else features if shared else Gist())

    @property
    def encoder(self) -> type[Encoder]:
        return MapEncoder if self.scale else GaborEncoder

    def shape(self, size: tuple[int, int]) -> tuple[int, int]:
        """Of the map of a training picture."""
        return self.scale.shapes(size)[0] if self.scale else GRID

    def scaled(self, picture: Picture, novelty: Callable[[Description], float] | None = None) -> np.ndarray:
        """The pixels to describe. Of two possible scales, the one at which the middle is more familiar."""
        pixels = picture.pixels
        if self.scale is None:
            return self._squeezed(pixels)
        shapes = self.scale.shapes(picture.size)
        if novelty and len(shapes) > 1:
            side = self.scale.usual_cells
            shapes.sort(key=lambda shape: novelty(self(_middle(pixels, shape, side))))
        return resize(pixels, STRIDE * shapes[0][1], STRIDE * shapes[0][0])

    def __call__(self, pixels: np.ndarray) -> Description:
        if isinstance(self.features, Network):
            features, cells = scene_map(self.features, pixels)
            return Description(features, cells if self.cells else _NO_CELLS)
        if not isinstance(self.cells, Gist):
            return Description(
                self._transform(pixels), scene_map(self.cells, pixels)[1] if self.cells else _NO_CELLS
            )
        measured = self.cells.measure([pixels], variance=True)
        shared = type(self.features) is Gist and vars(self.features) == vars(self.cells)
        features = self.cells.pool(measured)[0] if shared else self._transform(pixels)
        return Description(features, measured.levels().reshape(*GRID, -1))

    def _transform(self, pixels: np.ndarray) -> np.ndarray:
        return np.asarray(self.features.transform([pixels]), np.float32)[0]

    def _squeezed(self, pixels: np.ndarray) -> np.ndarray:
        """In two steps, as a JPEG decoder reduces: models of format 1 were trained on its pixels."""
        side, (height, width) = (
            max(self.features.size, self.cells.size if self.cells else 0),
            pixels.shape[:2],
        )
        step = next((step for step in (8, 4, 2) if min(width, height) >= step * side), 1)
        return resize(resize(pixels, -(-width // step), -(-height // step)), side, side)


def _middle(pixels: np.ndarray, shape: tuple[int, int], side: int) -> np.ndarray:
    """About `side` × `side` cells of a map of this shape."""
    rows = min(shape[0], max(side, side**2 // shape[1]))
    kept, size = np.array([min(shape[1], max(side**2 // rows, 1)), rows]), np.array(pixels.shape[1::-1])
    margins = size * (1 - kept / shape[::-1]) / 2
    width, height = (STRIDE * kept).tolist()
    return resize(pixels, width, height, (*margins, *(size - margins)))
