"""A few solid objects, drawn turning on a bench."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

WIDTH, HEIGHT = 256, 192
_OVERSAMPLING = 2
_STEEL, _BRASS, _CLAY, _LEAF = (175, 182, 195), (222, 178, 70), (214, 92, 62), (80, 175, 110)


class Solid(NamedTuple):
    faces: np.ndarray  # (faces, 4 corners, xyz), with y up
    colour: tuple[int, int, int]


def _faces(grid: np.ndarray) -> np.ndarray:
    corners = [grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]]
    return np.stack(corners, axis=2).reshape(-1, 4, 3)


def _lathe(profile: Sequence[Sequence[float]] | np.ndarray, sides: int = 20, teeth: float = 0) -> np.ndarray:
    """Sweep `(radius, height)` points round the vertical axis; `teeth` notches the outer edge."""
    radius, height = np.array(profile).T[..., None]
    steps = np.arange(sides + 1)
    radius = radius * (1 - teeth * (steps % 4 < 2) * (radius == radius.max()))
    angles = 2 * np.pi * steps / sides
    return _faces(np.stack(np.broadcast_arrays(radius * np.cos(angles), height, radius * np.sin(angles)), -1))


def _ring(radius: float, thickness: float) -> np.ndarray:
    """A ring that stands on its edge."""
    around = np.linspace(0, 2 * np.pi, 9)
    return _lathe(np.c_[radius + thickness * np.cos(around), thickness * np.sin(around)], 16)[..., [0, 2, 1]]


def _tilted(faces: np.ndarray, degrees: float) -> np.ndarray:
    return faces @ _rotation(np.radians(degrees), 0, 1)


def _rotation(angle: float, first: int, second: int) -> np.ndarray:
    matrix = np.eye(3)
    matrix[np.ix_([first, second], [first, second])] = [
        [np.cos(angle), -np.sin(angle)],
        [np.sin(angle), np.cos(angle)],
    ]
    return matrix


def solids() -> dict[str, Solid]:
    """Some share a colour, so that colour alone cannot name them."""
    cup = _lathe([(0, -0.6), (0.5, -0.6), (0.55, 0), (0.55, 0.6), (0.47, 0.6), (0.46, 0), (0, -0.5)])
    thread = [(0.2 + 0.05 * (i % 2), y) for i, y in enumerate(np.linspace(-0.9, 0.5, 15))]
    head = _lathe([(0, 0.5), (0.5, 0.5), (0.5, 0.85), (0, 0.85)], 6)
    wheel = [(0.2, -0.12), (0.6, -0.12), (0.9, -0.12), (0.9, 0.12), (0.6, 0.12), (0.2, 0.12), (0.2, -0.12)]
    flask = [(0, -0.85), (0.4, -0.85), (0.42, -0.3), (0.4, 0.15), (0.14, 0.5), (0.14, 0.85), (0, 0.85)]
    return {
        "bolt": Solid(_tilted(np.vstack([_lathe([(0, -0.9), *thread], 12), head]), 55), _STEEL),
        "bottle": Solid(_tilted(_lathe(flask), 25), _LEAF),
        "gear": Solid(_tilted(_lathe(wheel, 40, teeth=0.22), 50), _STEEL),
        "mug": Solid(np.vstack([cup, _ring(0.3, 0.07) + np.array([0.66, 0, 0])]), _CLAY),
        "nut": Solid(
            _tilted(_lathe([(0.36, -0.3), (0.8, -0.3), (0.8, 0.3), (0.36, 0.3), (0.36, -0.3)], 6), 60), _BRASS
        ),
        "spinner": Solid(
            _tilted(_lathe([(0, -0.8), (0.75, 0.1), (0.1, 0.3), (0.1, 0.8), (0, 0.8)]), 25), _CLAY
        ),
    }


def bench(rng: np.random.Generator) -> Image.Image:
    """A wall and a table, with things lying about."""
    image = Image.new("RGB", (WIDTH, HEIGHT), tuple(rng.integers(130, 225, 3).tolist()))
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, int(rng.integers(60, 100)), WIDTH, HEIGHT), tuple(rng.integers(50, 130, 3).tolist()))
    for shape in [draw.rectangle, draw.ellipse] * 9:
        corner = rng.integers(-10, (WIDTH, HEIGHT))
        shape([*corner, *(corner + rng.integers(8, 50, 2))], tuple(rng.integers(40, 220, 3).tolist()))
    return image.filter(ImageFilter.GaussianBlur(1.2))


def turning(
    solid: Solid, scene: Image.Image, n_frames: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """One turn, with a random start, camera height, place, size and light."""
    start, elevation, scale = rng.uniform((0, 0.25, 56), (2 * np.pi, 0.55, 72))
    centre = np.array([WIDTH / 2, HEIGHT / 2]) + rng.uniform((-30, -8), (30, 8))
    light = np.array([rng.uniform(-0.6, 0.6), 0.6, 0.7])
    for angle in start + 2 * np.pi * np.arange(n_frames) / n_frames:
        faces = solid.faces @ _rotation(angle, 0, 2) @ _rotation(-elevation, 1, 2)
        faces = faces[faces[..., 2].mean(axis=1).argsort()]  # Far faces first.
        normals = np.cross(faces[:, 2] - faces[:, 0], faces[:, 3] - faces[:, 1])
        facing = np.abs(normals @ light) / np.linalg.norm(normals, axis=1) / np.linalg.norm(light)
        colours = ((0.35 + 0.75 * facing[:, None]) * solid.colour).clip(0, 255).astype(int)
        corners = (faces[..., :2] * (scale, -scale) + centre) * _OVERSAMPLING
        layer = Image.new("RGBA", (WIDTH * _OVERSAMPLING, HEIGHT * _OVERSAMPLING))
        draw = ImageDraw.Draw(layer)
        for points, colour in zip(corners.reshape(-1, 8).tolist(), colours.tolist(), strict=True):
            draw.polygon(points, tuple(colour))
        frame, layer = scene.copy(), layer.reduce(_OVERSAMPLING)
        frame.paste(layer, mask=layer)
        yield np.asarray(frame)
