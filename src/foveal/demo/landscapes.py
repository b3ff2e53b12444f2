"""Drawn towns, country roads, meadows and lakes, seen from the side, with cars and boats."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

WIDTH, HEIGHT = 320, 200
PLACES = ("town", "road", "meadow", "lake")

Color = tuple[int, ...]
Box = tuple[float, float, float, float]

_FINE = 2  # Drawn this much larger and then reduced, for smooth edges.
_SKIES = [  # zenith, horizon
    ((112, 165, 215), (214, 232, 240)),
    ((140, 175, 205), (235, 235, 225)),
    ((120, 135, 185), (245, 205, 175)),
    ((160, 170, 182), (222, 226, 228)),
]
_WALLS = [(205, 175, 150), (180, 128, 110), (222, 210, 188), (150, 162, 175), (186, 180, 172)]


class Body(NamedTuple):
    """A vehicle's proportions: its length in heights, and where its roof starts and ends along it."""

    paint: Color
    length: float
    height: float
    roof: tuple[float, float]
    n_windows: int


VEHICLES = {
    "taxi": Body((250, 200, 20), 2.6, 1.0, (0.28, 0.66), 2),
    "van": Body((20, 90, 235), 2.0, 1.25, (0.02, 0.76), 2),
    "minibus": Body((228, 35, 40), 2.4, 1.35, (0.02, 0.93), 5),
}


class Thing(NamedTuple):
    label: str  # "car" or "boat"
    kind: str
    box: Box


class Landscape(NamedTuple):
    image: Image.Image
    things: list[Thing]


def landscape(rng: np.random.Generator, stretches: Sequence[tuple[str, int]]) -> Landscape:
    """One picture of these places, side by side, each with its width."""
    ends = np.cumsum([width for _, width in stretches]).tolist()
    painter = _Painter(rng, ends[-1])
    for (place, width), end in zip(stretches, ends, strict=True):
        # At the picture's edges a place goes on, out of sight.
        getattr(painter, place)(end - width or -60, end if end < ends[-1] else end + 60)
    return Landscape(painter.image.reduce(_FINE), painter.things)


class _Painter:
    """Starts as sky, hills and grass. Each of `PLACES` is a method that paints from `left` to `right`."""

    def __init__(self, rng: np.random.Generator, width: int) -> None:
        self.rng, self.width = rng, width
        self.things: list[Thing] = []
        self.horizon = rng.uniform(0.36, 0.68) * HEIGHT
        self.ground = self.horizon + rng.uniform(8, 24)  # where houses and trees stand
        self.scale = rng.uniform(13, 20)  # the height of a taxi
        zenith, haze = map(self.vary, _SKIES[rng.integers(len(_SKIES))])
        rows = [0, self.horizon, self.horizon + 0.1, HEIGHT]
        colors = np.array([zenith, haze, self.vary((150, 178, 120)), self.vary((92, 140, 84))])
        column = np.stack([np.interp(np.arange(HEIGHT), rows, part) for part in colors.T], axis=-1)
        self.image = Image.fromarray(column[:, None].astype(np.uint8)).resize(
            (width * _FINE, HEIGHT * _FINE), Image.Resampling.NEAREST
        )
        self.draw = ImageDraw.Draw(self.image)
        for x in self.spots(0, width, 130):
            y, size = rng.uniform(0.1, 0.5) * self.horizon, rng.uniform(8, 16)
            for shift, tall in ((-1, 0.55), (0, 0.95), (1.1, 0.45)):
                middle = x + shift * size
                self.oval((middle - size, y - tall * size, middle + size, y + 0.25 * size), (244, 246, 248))
        self.ridge(rng.uniform(25, 60), self.vary((150, 165, 190)))
        self.ridge(rng.uniform(8, 26), self.vary((115, 150, 135)))

    def town(self, left: float, right: float) -> None:
        x = left + 20
        while x < right - 55:
            width, top = self.rng.uniform(26, 50), self.ground * self.rng.uniform(0.15, 0.7)
            wall = self.vary(_WALLS[self.rng.integers(len(_WALLS))])
            self.block((x, top, x + width, self.ground), wall)
            self.block((x - 1, top - 2, x + width + 1, top), (96, 88, 90))
            for y in np.arange(top + 6, self.ground - 10, 12):
                for at in np.linspace(x + 4, x + width - 9, int(width / 11)):
                    self.block((at, y, at + 5, y + 7), (88, 104, 124))
            x += width + self.rng.uniform(1, 6)
        self.street(left, right, busy=0.62)

    def road(self, left: float, right: float) -> None:
        for x in self.spots(left, right, 60):
            self.tree(x, self.ground - 1)
        self.street(left, right, busy=0.35)

    def meadow(self, left: float, right: float) -> None:
        for y in np.sort(self.rng.uniform(self.ground - 6, HEIGHT, int((right - left) / 24))):
            self.tree(self.rng.uniform(left + 15, right - 15), y)

    def lake(self, left: float, right: float) -> None:
        top, bottom = self.horizon + 2, min(self.ground + self.rng.uniform(45, 110), HEIGHT + 10)
        self.block((left, top, right, bottom), self.vary((98, 150, 185)), radius=20)
        for x in self.spots(left + 15, right - 35, 9):
            y = self.rng.uniform(top + 3, bottom - 3)
            self.block((x, y, x + self.rng.uniform(6, 18), y + 0.4), (160, 198, 218))
        for x in self.slots(left, right, 2 * self.scale, busy=0.3):
            self.boat(x, top + self.rng.uniform(14, 38))

    def street(self, left: float, right: float, busy: float) -> None:
        top, bottom = self.ground, self.ground + 2.3 * self.scale
        for margin, color in ((0, (190, 186, 176)), (4, self.vary((92, 94, 102), 4))):
            self.block((left + margin, top + margin, right - margin, bottom - margin), color, radius=14)
        for x in np.arange(left + 16, right - 28, 26):
            self.block((x, bottom - 0.7 * self.scale, x + 12, bottom - 0.7 * self.scale + 1), (228, 226, 215))
        for x in self.slots(left, right, 3.3 * self.scale, busy):
            self.car(x, top + 1.25 * self.scale)

    def car(self, left: float, bottom: float) -> None:
        kind = str(self.rng.choice(list(VEHICLES)))
        body = VEHICLES[kind]
        height = body.height * self.scale
        length, top, waist = body.length * height, bottom - height, bottom - 0.55 * height
        back, front = (left + share * length for share in body.roof)
        slope, paint = 0.2 * height, self.vary(body.paint, 5)
        self.shape(
            [(max(back - slope, left), waist), (back, top), (front, top), (front + slope, waist)], paint
        )
        self.block((left, waist, left + length, bottom - 0.12 * height), paint, radius=2)
        pane = (front - back) / body.n_windows
        for x in back + pane * np.arange(body.n_windows):
            self.block((x + 1.5, top + 2, x + pane - 1, waist - 0.5), (200, 222, 235), radius=1)
        for x in (left + 0.2 * length, left + 0.78 * length):
            for radius, color in ((0.23 * self.scale, (32, 32, 36)), (0.1 * self.scale, (190, 190, 195))):
                y = bottom - 0.23 * self.scale
                self.oval((x - radius, y - radius, x + radius, y + radius), color)
        self.things.append(Thing("car", kind, (left, top, left + length, bottom)))

    def boat(self, left: float, bottom: float) -> None:
        size = self.scale * self.rng.uniform(1.2, 1.8)
        right, deck, top, mast = left + size, bottom - size / 5, bottom - 1.15 * size, left + size / 2
        self.shape([(left, deck), (right, deck), (right - 4, bottom), (left + 3, bottom)], (110, 72, 56))
        self.shape([(mast - 1, top), (mast - 1, deck - 2), (left + 1, deck - 2)], (250, 250, 246))
        self.shape([(mast + 1, top + 3), (mast + 1, deck - 2), (right - 2, deck - 2)], (236, 224, 204))
        self.things.append(Thing("boat", "sailboat", (left, top, right, bottom)))

    def tree(self, x: float, y: float) -> None:
        size = self.rng.uniform(6, 10) * (1 + (y - self.horizon) / 90)
        leaves = self.vary((62, 112, 74), 12)
        self.block((x - size / 8, y - size, x + size / 8, y), (98, 76, 60))
        if self.rng.random() < 0.5:
            self.oval((x - size, y - 2.7 * size, x + size, y - 0.7 * size), leaves)
        else:
            self.shape(
                [(x - 0.8 * size, y - size / 2), (x, y - 3 * size), (x + 0.8 * size, y - size / 2)], leaves
            )

    def ridge(self, height: float, color: Color) -> None:
        x = np.linspace(0, self.width, self.width // 4)
        periods = np.array([47, 23, 9])
        waves = np.sin(x[:, None] / periods + self.rng.uniform(0, 7, 3)) @ periods / periods.sum()
        crest = zip(x, self.horizon - height * (0.55 + 0.45 * waves), strict=True)
        self.shape([(0, self.horizon), *crest, (self.width, self.horizon)], color)

    def spots(self, left: float, right: float, spacing: float) -> np.ndarray:
        return self.rng.uniform(left, max(right, left), self.rng.poisson(max(right - left, 0) / spacing))

    def slots(self, left: float, right: float, length: float, busy: float) -> list[float]:
        """Where things of this length start, apart from each other and wholly in the picture."""
        first, last = max(left + 16, 0) + self.rng.uniform(0, 25), min(right - 16, self.width) - length
        return [x for x in np.arange(first, last, 1.25 * length).tolist() if self.rng.random() < busy]

    def vary(self, color: Color, amount: float = 8) -> Color:
        return tuple((color + self.rng.uniform(-amount, amount, 3)).clip(0, 255).astype(int).tolist())

    def block(self, box: Box, color: Color, radius: float = 0) -> None:
        self.draw.rounded_rectangle([round(_FINE * edge) for edge in box], _FINE * radius, color)

    def oval(self, box: Box, color: Color) -> None:
        self.draw.ellipse([_FINE * edge for edge in box], color)

    def shape(self, corners: Sequence[tuple[float, float]], color: Color) -> None:
        self.draw.polygon([(_FINE * x, _FINE * y) for x, y in corners], color)
